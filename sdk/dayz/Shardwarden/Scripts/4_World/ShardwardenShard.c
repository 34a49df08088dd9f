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

// This server's part in the cluster, for one mission.
class ShardwardenShard : Managed
{
	static const int HEARTBEAT_MS = 10000;
	// Within the 30 seconds for which the cluster knows a request's id.
	static const int PATIENCE_MS = 25000;

	ref ShardwardenChecks m_Checks;
	ref ShardwardenPlayers m_Players;

	protected ref ShardwardenCluster m_Cluster;
	protected ref ShardwardenLane m_Lane;
	protected ref ShardwardenHeartbeat m_Beat;
	// Kept until it is answered, so that "expired" is heard again after a failure.
	protected string m_BeatId;

	void ShardwardenShard(ShardwardenSettings settings)
	{
		m_Cluster = new ShardwardenCluster(settings);
		m_Lane = new ShardwardenLane(m_Cluster, PATIENCE_MS);
		m_Checks = new ShardwardenChecks(m_Cluster);
		m_Players = new ShardwardenPlayers(m_Cluster, m_Lane);
		m_BeatId = m_Cluster.NewId();
		// The first heartbeat also finishes the mission of a run that crashed.
		Beat();
	}

	void Update()
	{
		m_Checks.Update();
		m_Lane.Receive();
		if (m_Beat.m_Reply)
			Hear(m_Beat.m_Reply);
		if (m_Beat.m_Ended && GetGame().GetTime() - m_Beat.m_MadeAt >= HEARTBEAT_MS)
			Beat();
		m_Lane.Send();
	}

	// No frame follows, so this is one attempt. If the process ends before it is
	// sent, the next run's first heartbeat or the shard timeout does the same.
	void Finish()
	{
		m_Checks.Abandon("the mission has finished");
		m_Lane.Abandon("the mission has finished");

		ShardwardenFinishBody body = new ShardwardenFinishBody();
		m_Cluster.Sign(body);
		body.mission = m_Cluster.m_Mission;
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Cluster.Post("v1/missions/finish", text);
	}

	protected void Beat()
	{
		ShardwardenHeartbeatBody plain = new ShardwardenHeartbeatBody();
		Fill(plain);
		string text;
		m_Cluster.m_Json.WriteToString(plain, false, text);
		m_Beat = new ShardwardenHeartbeat();
		m_Beat.m_PlainBody = text;

		if (m_Cluster.m_Checkpoint != "")
		{
			ShardwardenCheckpointBody body = new ShardwardenCheckpointBody();
			Fill(body);
			body.checkpoint = m_Cluster.m_Checkpoint;
			m_Cluster.m_Json.WriteToString(body, false, text);
		}
		m_Lane.Push(m_Beat, "v1/shards/heartbeat", text);
	}

	protected void Fill(ShardwardenHeartbeatBody body)
	{
		m_Cluster.Sign(body);
		body.mission = m_Cluster.m_Mission;
		body.request_id = m_BeatId;
	}

	protected void Hear(ShardwardenReply reply)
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
		m_BeatId = m_Cluster.NewId();
		m_Beat.m_Reply = null;
	}
};
