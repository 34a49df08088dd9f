class ShardwardenHeartbeat : ShardwardenRequest
{
	bool m_Ended;
	// Null if it failed.
	ref ShardwardenReply m_Reply;
	// The body without a checkpoint, for an older node.
	string m_PlainBody;

	override bool FallBack(string problem)
	{
		bool hadCheckpoint = m_Body != m_PlainBody;
		m_Body = m_PlainBody;
		return hadCheckpoint;
	}

	override void OnReply(ShardwardenReply reply, string data)
	{
		m_Ended = true;
		m_Reply = reply;
	}

	override void OnFailure(string problem)
	{
		m_Ended = true;
	}
};

// This server's connection to the cluster, for one mission.
class ShardwardenShard : Managed
{
	static const int HEARTBEAT_MS = 10000;
	// Below the 30 seconds for which the cluster remembers a request's id, so no retry takes effect twice.
	static const int REQUEST_TIMEOUT_MS = 25000;

	ref ShardwardenChecks m_Checks;
	ref ShardwardenPlayers m_Players;

	protected ref ShardwardenCluster m_Cluster;
	protected ref ShardwardenRequestQueue m_Requests;
	protected ref ShardwardenHeartbeat m_Heartbeat;
	// Reused until a heartbeat is answered, so that a lost "expired" is repeated.
	protected string m_HeartbeatId;

	void ShardwardenShard(ShardwardenSettings settings)
	{
		m_Cluster = new ShardwardenCluster(settings);
		m_Requests = new ShardwardenRequestQueue(m_Cluster, REQUEST_TIMEOUT_MS);
		m_Checks = new ShardwardenChecks(m_Cluster);
		m_Players = new ShardwardenPlayers(m_Cluster, m_Requests);
		m_HeartbeatId = m_Cluster.NewId();
		// The first heartbeat also finishes the mission of a run that crashed.
		QueueHeartbeat();
	}

	void Update()
	{
		m_Checks.Update();
		m_Requests.Receive();
		if (m_Heartbeat.m_Reply)
			OnHeartbeatReply(m_Heartbeat.m_Reply);
		if (m_Heartbeat.m_Ended && GetGame().GetTime() - m_Heartbeat.m_MadeAt >= HEARTBEAT_MS)
			QueueHeartbeat();
		m_Requests.Send();
	}

	// No frame follows, so the finish gets only one attempt. If the process exits before it is
	// sent, the next run's first heartbeat or the shard timeout finishes the mission.
	void Finish()
	{
		m_Checks.Abandon("the mission has finished");
		m_Requests.Abandon("the mission has finished");

		ShardwardenFinishBody body = new ShardwardenFinishBody();
		m_Cluster.AddCredentials(body);
		body.mission = m_Cluster.m_Mission;
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Cluster.Post("v1/missions/finish", text);
	}

	protected void QueueHeartbeat()
	{
		ShardwardenHeartbeatBody plain = new ShardwardenHeartbeatBody();
		Fill(plain);
		string text;
		m_Cluster.m_Json.WriteToString(plain, false, text);
		m_Heartbeat = new ShardwardenHeartbeat();
		m_Heartbeat.m_PlainBody = text;

		if (m_Cluster.m_Checkpoint != "")
		{
			ShardwardenCheckpointBody body = new ShardwardenCheckpointBody();
			Fill(body);
			body.checkpoint = m_Cluster.m_Checkpoint;
			m_Cluster.m_Json.WriteToString(body, false, text);
		}
		m_Requests.Push(m_Heartbeat, "v1/shards/heartbeat", text);
	}

	protected void Fill(ShardwardenHeartbeatBody body)
	{
		m_Cluster.AddCredentials(body);
		body.mission = m_Cluster.m_Mission;
		body.request_id = m_HeartbeatId;
	}

	protected void OnHeartbeatReply(ShardwardenReply reply)
	{
		// Each stay remembers that it has to be resumed, so the old checkpoint is not needed again.
		if (reply.checkpoint != "")
			m_Cluster.m_Checkpoint = reply.checkpoint;

		if (reply.superseded)
			m_Cluster.Warn("heartbeat", "another run of this shard has taken over; do two servers share its name?");
		else if (reply.outcome == "stale")
		{
			m_Cluster.Warn("heartbeat", "the mission was finished from elsewhere; going on in a new one");
			m_Cluster.m_Mission = m_Cluster.NewId();
		}
		else
		{
			if (reply.outcome == "expired")
				m_Cluster.Warn("heartbeat", "the cluster had timed this shard out, or has lost data; connecting its players again");
			m_Players.Restore(reply.outcome == "expired");
		}
		m_HeartbeatId = m_Cluster.NewId();
		m_Heartbeat.m_Reply = null;
	}
};
