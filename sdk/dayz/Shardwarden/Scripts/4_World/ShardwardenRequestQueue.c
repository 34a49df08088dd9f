// A request that is safe to send more than once. Either OnReply or OnFailure is called, once.
class ShardwardenRequest : Managed
{
	string m_Route;
	string m_Body;
	int m_MadeAt;

	// Called before each attempt, so that a subclass can rebuild its body.
	void OnSend()
	{
	}

	// Called when a node refuses the body. Returns whether to retry with a simpler one.
	bool FallBack(string problem)
	{
		return false;
	}

	void OnReply(ShardwardenReply reply, string data)
	{
	}

	void OnFailure(string problem)
	{
	}
};

// Sends requests one at a time and in order. Each is retried on one node after another,
// until it is answered or times out.
class ShardwardenRequestQueue : Managed
{
	static const int MAX_REQUESTS = 1024;
	// The engine's own timeouts are longer, and shared with every other mod.
	static const int ATTEMPT_TIMEOUT_MS = 2000;
	static const int PAUSE_MS = 250;

	protected ref ShardwardenCluster m_Cluster;
	protected int m_TimeoutMs;
	protected ref array<ref ShardwardenRequest> m_Queue = new array<ref ShardwardenRequest>();
	// The state of the first request in the queue.
	protected ref ShardwardenAttempt m_Attempt;
	protected int m_Failures;
	protected int m_FailedAt;

	void ShardwardenRequestQueue(ShardwardenCluster cluster, int timeoutMs)
	{
		m_Cluster = cluster;
		m_TimeoutMs = timeoutMs;
	}

	int Count()
	{
		return m_Queue.Count();
	}

	void Push(ShardwardenRequest request, string route, string body)
	{
		request.m_Route = route;
		request.m_Body = body;
		request.m_MadeAt = GetGame().GetTime();
		if (m_Queue.Count() < MAX_REQUESTS)
			m_Queue.Insert(request);
		else
			Fail(request, "too many requests are waiting");
	}

	// Handles the result of the current attempt, if there is one yet.
	void Receive()
	{
		ShardwardenAttempt attempt = m_Attempt;
		if (!attempt)
			return;

		if (attempt.m_Answered)
			Read(attempt.TakeData());
		else if (attempt.m_Problem != "")
			Retry(attempt.m_Problem);
		else if (GetGame().GetTime() - attempt.m_SentAt >= ATTEMPT_TIMEOUT_MS)
			Retry("no answer in time");
	}

	void Send()
	{
		if (m_Attempt)
			return;

		int now = GetGame().GetTime();
		while (m_Queue.Count() > 0 && now - m_Queue.Get(0).m_MadeAt >= m_TimeoutMs)
			Fail(Pop(), "no node answered in time");

		bool allFailed = m_Failures > 0 && m_Failures % m_Cluster.m_Settings.nodes.Count() == 0;
		if (m_Queue.Count() == 0 || (allFailed && now - m_FailedAt < PAUSE_MS))
			return;

		ShardwardenRequest request = m_Queue.Get(0);
		request.OnSend();
		m_Attempt = m_Cluster.Post(request.m_Route, request.m_Body);
	}

	void Abandon(string problem)
	{
		while (m_Queue.Count() > 0)
			Fail(Pop(), problem);
	}

	protected void Read(string data)
	{
		ShardwardenReply reply = new ShardwardenReply();
		string readError;
		bool readable = m_Cluster.m_Json.ReadFromString(reply, data, readError);
		if (readable && reply.ok)
		{
			ShardwardenRequest request = Pop();
			request.OnReply(reply, data);
		}
		else if (!readable || !reply.error || reply.error.code == "")
			Retry("its reply is not a node's");
		else if (reply.error.code == "unavailable")
			Retry(reply.error.message);
		else
			Refused(reply.error.code + ": " + reply.error.message);
	}

	protected void Refused(string problem)
	{
		ShardwardenRequest request = m_Queue.Get(0);
		if (request.FallBack(problem))
			m_Attempt = null;
		else
			Fail(Pop(), problem);
	}

	protected void Retry(string problem)
	{
		m_Cluster.FailOver(m_Attempt.m_Node, problem);
		m_Attempt = null;
		m_Failures++;
		m_FailedAt = GetGame().GetTime();
	}

	protected ShardwardenRequest Pop()
	{
		ShardwardenRequest request = m_Queue.Get(0);
		m_Queue.RemoveOrdered(0);
		m_Attempt = null;
		m_Failures = 0;
		return request;
	}

	protected void Fail(ShardwardenRequest request, string problem)
	{
		m_Cluster.Warn(request.m_Route, problem);
		request.OnFailure(problem);
	}
};
