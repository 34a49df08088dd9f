// The calls of one request, and the callback of each.
class ShardwardenBatch : ShardwardenRequest
{
	ref ShardwardenCheckBody m_Check = new ShardwardenCheckBody();
	ref array<ref ShardwardenCheckCallback> m_Callbacks = new array<ref ShardwardenCheckCallback>();

	override void OnReply(ShardwardenReply reply, string data)
	{
		if (!reply.verdicts || reply.verdicts.Count() != m_Callbacks.Count())
		{
			OnFailure("the reply lacks a verdict for each call");
			return;
		}
		for (int i = 0; i < m_Callbacks.Count(); i++)
			m_Callbacks.Get(i).OnVerdict(reply.verdicts.Get(i));
	}

	override void OnFailure(string problem)
	{
		foreach (ShardwardenCheckCallback callback : m_Callbacks)
			callback.OnVerdict(ShardwardenVerdict.Refusal("unavailable", problem));
	}
};

// Sends the calls of a frame in one request. Calls made while it is in flight share
// the next one, so verdicts arrive in the order of the calls.
class ShardwardenChecks : Managed
{
	static const int MAX_WAITING = 512;
	// One player's flood must leave room for the others.
	static const int MAX_WAITING_PER_SENDER = 32;
	static const int MAX_METHOD_LENGTH = 256;
	static const int MAX_REPORTS = 16;
	static const int REQUEST_TIMEOUT_MS = 5000;

	protected ref ShardwardenCluster m_Cluster;
	protected ref ShardwardenFacts m_Facts;
	protected ref ShardwardenRequestQueue m_Requests;
	protected ref ShardwardenRequestQueue m_Reports;
	protected ref ShardwardenBatch m_Next = new ShardwardenBatch();
	protected ref map<string, int> m_WaitingBySender = new map<string, int>();

	void ShardwardenChecks(ShardwardenCluster cluster)
	{
		m_Cluster = cluster;
		m_Facts = new ShardwardenFacts(cluster.m_Settings.script_kinds);
		m_Requests = new ShardwardenRequestQueue(cluster, REQUEST_TIMEOUT_MS);
		m_Reports = new ShardwardenRequestQueue(cluster, REQUEST_TIMEOUT_MS);
	}

	void Add(PlayerIdentity sender, Object target, int rpcId, string method, ShardwardenCheckCallback callback)
	{
		if (!IsPrintableAscii(method))
		{
			callback.OnVerdict(ShardwardenVerdict.Refusal("invalid_call", "method must be at most 256 characters of printable ASCII"));
			return;
		}
		string identity;
		if (sender)
			identity = sender.GetId();
		int waiting = m_WaitingBySender.Get(identity);
		if (waiting >= MAX_WAITING_PER_SENDER || m_Next.m_Callbacks.Count() >= MAX_WAITING)
		{
			m_Cluster.Warn("checks", "too many calls are waiting");
			callback.OnVerdict(ShardwardenVerdict.Refusal("limit_exceeded", "too many calls are waiting"));
			return;
		}
		m_WaitingBySender.Set(identity, waiting + 1);

		ShardwardenCall received = new ShardwardenCall();
		received.rpc_id = rpcId;
		received.call_id = m_Cluster.NewId();
		received.method = method;
		received.sender = m_Facts.DescribeSender(sender);
		received.target = m_Facts.DescribeTarget(target);
		m_Next.m_Check.calls.Insert(received);
		m_Next.m_Callbacks.Insert(callback);
	}

	void ReportPayloadFailure(int rpcId, PlayerIdentity sender)
	{
		if (m_Reports.Count() >= MAX_REPORTS)
			return;

		ShardwardenPayloadFailureBody body = new ShardwardenPayloadFailureBody();
		m_Cluster.AddCredentials(body);
		body.rpc_id = rpcId;
		if (sender)
			body.identity = sender.GetId();
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Reports.Push(new ShardwardenRequest(), "v1/payload-failures/report", text);
	}

	void Update()
	{
		m_Requests.Receive();
		if (m_Requests.Count() == 0)
			Flush();
		m_Requests.Send();
		m_Reports.Receive();
		m_Reports.Send();
	}

	void Abandon(string problem)
	{
		Flush();
		m_Requests.Abandon(problem);
	}

	protected void Flush()
	{
		ShardwardenBatch batch = m_Next;
		if (batch.m_Callbacks.Count() == 0)
			return;

		m_Next = new ShardwardenBatch();
		m_WaitingBySender.Clear();
		ShardwardenCheckBody body = batch.m_Check;
		m_Cluster.AddCredentials(body);
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Requests.Push(batch, "v1/check", text);
	}

	// A method may come from a player's payload, and bytes that are not UTF-8 would make
	// the node refuse the whole batch.
	protected bool IsPrintableAscii(string method)
	{
		int length = method.Length();
		if (length > MAX_METHOD_LENGTH)
			return false;

		for (int i = 0; i < length; i++)
		{
			string character = method.Get(i);
			int code = character.ToAscii();
			if (code < 32 || code > 126)
				return false;
		}
		return true;
	}
};
