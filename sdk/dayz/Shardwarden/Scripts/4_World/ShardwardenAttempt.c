// One POST, and what has come of it so far.
class ShardwardenAttempt : Managed
{
	int m_Node;
	int m_SentAt;
	bool m_Answered;
	string m_Data;
	string m_Problem;

	// Lets go of the reply, in case the engine never frees its callback.
	string TakeData()
	{
		string data = m_Data;
		m_Data = "";
		return data;
	}
};

// Only takes notes, so it may be called late, twice or never.
class ShardwardenRestCallback : RestCallback
{
	// The longest that the engine can be set to wait.
	static const int MAX_WAIT_MS = 120000;

	ref ShardwardenAttempt m_Attempt;

	bool IsAwaited()
	{
		return !m_Attempt.m_Answered && m_Attempt.m_Problem == "" && GetGame().GetTime() - m_Attempt.m_SentAt < MAX_WAIT_MS;
	}

	override void OnSuccess(string data, int dataSize)
	{
		m_Attempt.m_Answered = true;
		m_Attempt.m_Data = data;
	}

	override void OnError(int errorCode)
	{
		m_Attempt.m_Problem = "RestApi error " + errorCode;
	}

	override void OnTimeout()
	{
		m_Attempt.m_Problem = "RestApi timeout";
	}
};
