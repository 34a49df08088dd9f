// Receives the cluster's verdict on one call.
class ShardwardenCheckCallback : Managed
{
	// Called exactly once. The player and the target may have been deleted by then.
	void OnVerdict(ShardwardenVerdict verdict)
	{
	}
};

// Receives the outcome of one claim. Exactly one of its methods is called.
class ShardwardenClaimCallback : Managed
{
	// Send the one-time data here. Return false if that failed, which releases the claim.
	bool OnWon()
	{
		return false;
	}

	// The reason is "sent" (it was sent before), "stale" (the player has left) or "unavailable".
	void OnLost(string reason)
	{
	}
};

// The API for other mods. No call waits for the network: results come by callback.
class Shardwarden
{
	// Null on a game client, and if the settings are missing or invalid.
	protected static ref ShardwardenShard s_Shard;

	// Asks the cluster for the verdict on an RPC that the server received. Pass a method
	// if a framework sends several kinds of call under one id: each has its own intervals.
	static void Check(PlayerIdentity sender, Object target, int rpcId, notnull ShardwardenCheckCallback callback, string method = "")
	{
		if (s_Shard)
			s_Shard.m_Checks.Add(sender, target, rpcId, method, callback);
		else
			callback.OnVerdict(ShardwardenVerdict.Refusal("unavailable", "Shardwarden is not running"));
	}

	// Asks whether this server should send a module's one-time data to a player, and marks it as sent.
	static void Claim(PlayerIdentity identity, string module, notnull ShardwardenClaimCallback callback)
	{
		if (!s_Shard)
			callback.OnLost("unavailable");
		else if (!identity)
			callback.OnLost("stale");
		else
			s_Shard.m_Players.Claim(identity, module, callback);
	}

	// Tells the mod that this player's next logout is a move to another server of the cluster.
	static void Transfer(PlayerIdentity identity)
	{
		if (s_Shard && identity)
			s_Shard.m_Players.ExpectTransfer(identity.GetId());
	}

	// Tells the cluster that the payload of an accepted call could not be read.
	static void ReportPayloadFailure(int rpcId, PlayerIdentity sender)
	{
		if (s_Shard)
			s_Shard.m_Checks.ReportPayloadFailure(rpcId, sender);
	}

	// The methods below are only for this mod's hooks in MissionServer.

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
