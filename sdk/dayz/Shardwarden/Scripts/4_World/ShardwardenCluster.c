// Sends requests to the current node, and holds this server's ids and credentials.
class ShardwardenCluster : Managed
{
	static const int WARNING_PAUSE_MS = 10000;

	ref ShardwardenSettings m_Settings;
	ref JsonSerializer m_Json = new JsonSerializer();
	string m_Mission;
	// From the last heartbeat. Empty with older nodes, which also refuse checkpoint and age_ms.
	string m_Checkpoint;

	protected string m_Run;
	protected int m_LastId;
	protected int m_Node;
	protected ref map<string, int> m_WarnedAt = new map<string, int>();
	protected ref array<ref ShardwardenRestCallback> m_Callbacks = new array<ref ShardwardenRestCallback>();

	void ShardwardenCluster(ShardwardenSettings settings)
	{
		int year, month, day, hour, minute, second;
		GetYearMonthDayUTC(year, month, day);
		GetHourMinuteSecondUTC(hour, minute, second);
		int date = year * 10000 + month * 100 + day;
		int clock = hour * 10000 + minute * 100 + second;
		int randomPart = Math.RandomInt(0, 32767);

		m_Settings = settings;
		m_Run = string.Format("%1/%2-%3-%4/", settings.shard, date, clock, randomPart);
		m_Mission = NewId();
	}

	// Returns an id that is unique across servers and across runs of this one.
	string NewId()
	{
		m_LastId++;
		return m_Run + m_LastId;
	}

	void AddCredentials(ShardwardenBody body)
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
		KeepAlive(callback);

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

	// The engine frees an object that nothing refers to, and RestContext may not keep a reference.
	protected void KeepAlive(ShardwardenRestCallback callback)
	{
		array<ref ShardwardenRestCallback> awaited = new array<ref ShardwardenRestCallback>();
		foreach (ShardwardenRestCallback earlier : m_Callbacks)
		{
			if (earlier && earlier.IsAwaited())
				awaited.Insert(earlier);
		}
		awaited.Insert(callback);
		m_Callbacks = awaited;
	}

	// Switches to the next node, unless an earlier failure has already done so.
	void FailOver(int node, string problem)
	{
		Warn("node " + m_Settings.nodes.Get(node), problem);
		if (node == m_Node)
			m_Node = (node + 1) % m_Settings.nodes.Count();
	}

	// Logs each subject at most once per pause. Subjects must be few, and never a player's text.
	void Warn(string subject, string problem)
	{
		int now = GetGame().GetTime();
		if (m_WarnedAt.Contains(subject) && now - m_WarnedAt.Get(subject) < WARNING_PAUSE_MS)
			return;

		m_WarnedAt.Set(subject, now);
		Print("[Shardwarden] " + subject + ": " + problem);
	}
};
