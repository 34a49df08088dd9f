// Tells the cluster which players are on this server. All requests share one queue, so
// a claim cannot overtake its player's connect.
class ShardwardenPlayers : Managed
{
	protected ref ShardwardenCluster m_Cluster;
	protected ref ShardwardenRequestQueue m_Requests;
	protected ref map<string, ref ShardwardenStay> m_Stays = new map<string, ref ShardwardenStay>();

	void ShardwardenPlayers(ShardwardenCluster cluster, ShardwardenRequestQueue requests)
	{
		m_Cluster = cluster;
		m_Requests = requests;
	}

	// A player who is already here, as after a respawn, keeps their stay unless anew is true.
	ShardwardenStay Arrive(PlayerIdentity identity, bool anew)
	{
		ShardwardenStay stay = m_Stays.Get(identity.GetId());
		if (stay && !anew)
			return stay;
		if (stay)
			stay.m_Ended = true;

		stay = new ShardwardenStay();
		stay.m_Identity = identity.GetId();
		stay.m_Connection = m_Cluster.NewId();
		stay.m_SteamId = identity.GetPlainId();
		stay.m_Name = identity.GetName();
		m_Stays.Set(stay.m_Identity, stay);
		Connect(stay);
		return stay;
	}

	void ExpectTransfer(string identity)
	{
		ShardwardenStay stay = m_Stays.Get(identity);
		if (stay)
			stay.m_Transfers = true;
	}

	void Leave(string identity)
	{
		ShardwardenStay stay = m_Stays.Get(identity);
		if (!stay)
			return;

		stay.m_Ended = true;
		m_Stays.Remove(identity);
		ShardwardenDisconnectBody body = new ShardwardenDisconnectBody();
		m_Cluster.AddCredentials(body);
		body.identity = identity;
		body.connection = stay.m_Connection;
		body.transfer = stay.m_Transfers || !m_Cluster.m_Settings.logout_clears;
		body.request_id = m_Cluster.NewId();
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Requests.Push(new ShardwardenRequest(), "v1/players/disconnect", text);
	}

	void Claim(PlayerIdentity identity, string module, ShardwardenClaimCallback callback)
	{
		ShardwardenClaimRequest request = new ShardwardenClaimRequest();
		// Another mod's hook may run before ours.
		request.m_Stay = Arrive(identity, false);
		request.m_Callback = callback;
		request.m_Requests = m_Requests;
		if (request.m_Stay.m_NeedsConnect)
			Connect(request.m_Stay);

		ShardwardenClaimBody body = new ShardwardenClaimBody();
		m_Cluster.AddCredentials(body);
		body.identity = request.m_Stay.m_Identity;
		body.connection = request.m_Stay.m_Connection;
		body.module = module;
		body.claim_id = m_Cluster.NewId();
		string text;
		m_Cluster.m_Json.WriteToString(body, false, text);
		m_Requests.Push(request, "v1/marks/claim", text);
	}

	// Reconnects the players whom the cluster may not know. After "expired", that is all of them.
	void Restore(bool expired)
	{
		foreach (ShardwardenStay stay : m_Stays)
		{
			if (expired)
				stay.m_Resumes = true;
			if (expired || stay.m_NeedsConnect)
				Connect(stay);
		}
	}

	protected void Connect(ShardwardenStay stay)
	{
		ShardwardenConnectRequest request = new ShardwardenConnectRequest();
		request.m_Stay = stay;
		request.m_Cluster = m_Cluster;
		request.m_Id = m_Cluster.NewId();
		request.m_Mission = m_Cluster.m_Mission;
		request.m_Resumes = stay.m_Resumes;
		request.m_WithAge = stay.m_Resumes && m_Cluster.m_Checkpoint != "";
		stay.m_NeedsConnect = false;
		m_Requests.Push(request, "v1/players/connect", "");
	}
};
