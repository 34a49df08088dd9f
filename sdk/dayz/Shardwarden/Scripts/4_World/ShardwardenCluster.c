// One POST, and what has come of it so far.
class ShardwardenAttempt : Managed
{
	int m_Node;
	int m_SentAt;
	bool m_Answered;
	string m_Data;
	string m_Problem;
};

// Only takes notes, so it may be called late, twice or never.
class ShardwardenRestCallback : RestCallback
{
	ref ShardwardenAttempt m_Attempt;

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

// The nodes, and who this server is to them.
class ShardwardenCluster : Managed
{
	static const int WARNING_PAUSE_MS = 10000;

	ref ShardwardenSettings m_Settings;
	ref JsonSerializer m_Json = new JsonSerializer();
	string m_Mission;

	protected string m_Run;
	protected int m_LastId;
	protected int m_Node;
	protected ref map<string, int> m_WarnedAt = new map<string, int>();

	void ShardwardenCluster(ShardwardenSettings settings)
	{
		int year, month, day, hour, minute, second;
		GetYearMonthDayUTC(year, month, day);
		GetHourMinuteSecondUTC(hour, minute, second);
		int date = year * 10000 + month * 100 + day;
		int clock = hour * 10000 + minute * 100 + second;
		int chance = Math.RandomInt(0, 32767);

		m_Settings = settings;
		m_Run = string.Format("%1/%2-%3-%4/", settings.shard, date, clock, chance);
		m_Mission = NewId();
	}

	// Returns an id that no other server, and no other run of this one, has.
	string NewId()
	{
		m_LastId++;
		return m_Run + m_LastId;
	}

	void Sign(ShardwardenBody body)
	{
		body.token = m_Settings.token;
		body.shard = m_Settings.shard;
	}

	ShardwardenAttempt Post(string route, string body)
	{
		ShardwardenAttempt attempt = new ShardwardenAttempt();
		attempt.m_Node = m_Node;
		attempt.m_SentAt = GetGame().GetTime();
		ShardwardenRestCallback callback = new ShardwardenRestCallback();
		callback.m_Attempt = attempt;

		string url = m_Settings.nodes.Get(m_Node);
		if (url.Get(url.Length() - 1) != "/")
			url += "/";

		RestApi api = GetRestApi();
		if (!api)
			api = CreateRestApi();
		RestContext context = api.GetRestContext(url);
		context.SetHeader("application/json");
		// A script cannot read the body of a reply whose status is not 200.
		context.POST(callback, route + "?always_200=1", body);
		return attempt;
	}

	// Moves on to the next node, unless another failure has done so already.
	void LeaveNode(int node, string problem)
	{
		Warn("node " + m_Settings.nodes.Get(node), problem);
		if (node == m_Node)
			m_Node = (node + 1) % m_Settings.nodes.Count();
	}

	// Each subject is logged once in a while. Subjects are few, and never a player's text.
	void Warn(string subject, string problem)
	{
		int now = GetGame().GetTime();
		if (m_WarnedAt.Contains(subject) && now - m_WarnedAt.Get(subject) < WARNING_PAUSE_MS)
			return;

		m_WarnedAt.Set(subject, now);
		Print("[Shardwarden] " + subject + ": " + problem);
	}
};
