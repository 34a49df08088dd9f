// Receives the cluster's verdict on one call.
class ShardwardenCheckCallback : Managed
{
	// Called once. The player and the target may be gone by then.
	void OnVerdict(ShardwardenVerdict verdict)
	{
	}
};

// Receives the outcome of one claim. Exactly one of its methods is called.
class ShardwardenClaimCallback : Managed
{
	// Send the data now. Return false if that failed, and the claim is released.
	bool OnWon()
	{
		return false;
	}

	// The reason is "sent", "stale" or "unavailable".
	void OnLost(string reason)
	{
	}
};

// All that other mods call. Nothing here waits for the network.
class Shardwarden
{
	// Null on a client, and without sound settings.
	protected static ref ShardwardenShard s_Shard;

	// Asks for the verdict on an RPC that the server received. The method tells
	// apart the calls that a framework sends over one id.
	static void Check(PlayerIdentity sender, Object target, int rpcId, notnull ShardwardenCheckCallback callback, string method = "")
	{
		if (s_Shard)
			s_Shard.m_Checks.Add(sender, target, rpcId, method, callback);
		else
			callback.OnVerdict(ShardwardenVerdict.Refusal("unavailable", "Shardwarden is not running"));
	}

	// Asks whether this server is the one to send a module's one-time data.
	static void Claim(PlayerIdentity identity, string module, notnull ShardwardenClaimCallback callback)
	{
		if (!s_Shard)
			callback.OnLost("unavailable");
		else if (!identity)
			callback.OnLost("stale");
		else
			s_Shard.m_Players.Claim(identity, module, callback);
	}

	// Says that this player is about to leave for another server of the cluster.
	static void Transfer(PlayerIdentity identity)
	{
		if (s_Shard && identity)
			s_Shard.m_Players.ExpectTransfer(identity.GetId());
	}

	static void ReportPayloadFailure(int rpcId, PlayerIdentity sender)
	{
		if (s_Shard)
			s_Shard.m_Checks.ReportPayloadFailure(rpcId, sender);
	}

	// The rest is for the hooks in MissionServer.

	static void Start()
	{
		if (s_Shard || !GetGame().IsDedicatedServer())
			return;

		ShardwardenSettings settings = ShardwardenSettings.Load();
		if (settings)
			s_Shard = new ShardwardenShard(settings);
	}

	static void Update()
	{
		if (s_Shard)
			s_Shard.Update();
	}

	static void Arrive(PlayerIdentity identity, bool anew)
	{
		if (s_Shard && identity)
			s_Shard.m_Players.Arrive(identity, anew);
	}

	static void Leave(string identityId)
	{
		if (s_Shard)
			s_Shard.m_Players.Leave(identityId);
	}

	static void Finish()
	{
		ShardwardenShard shard = s_Shard;
		s_Shard = null;
		if (shard)
			shard.Finish();
	}
};
