// One player's time on this server.
class ShardwardenStay : Managed
{
	string m_Identity;
	string m_Connection;
	string m_SteamId;
	string m_Name;
	bool m_Transfers;
	bool m_Over;
	// The cluster may not know of this stay: its connect failed, or the server was timed out.
	bool m_NeedsConnect;
	bool m_Resumes;
};

class ShardwardenConnectRequest : ShardwardenRequest
{
	ref ShardwardenStay m_Stay;

	override void OnFailure(string problem)
	{
		m_Stay.m_NeedsConnect = true;
	}
};

class ShardwardenClaimRequest : ShardwardenRequest
{
	ref ShardwardenStay m_Stay;
	ref ShardwardenClaimCallback m_Callback;
	// This is a cycle of references while the request waits; the lane ends every wait.
	ref ShardwardenLane m_Lane;

	override void OnReply(ShardwardenReply reply, string data)
	{
		ShardwardenClaimReply claim = new ShardwardenClaimReply();
		JsonSerializer json = new JsonSerializer();
		string readError;
		json.ReadFromString(claim, data, readError);

		if (reply.stale || m_Stay.m_Over)
			m_Callback.OnLost("stale");
		else if (!claim.send)
			m_Callback.OnLost("sent");
		else if (!m_Callback.OnWon())
			Release();
	}

	override void OnFailure(string problem)
	{
		// Only the reply may have been lost, and then the mark would stand for nothing.
		Release();
		m_Callback.OnLost("unavailable");
	}

	// The body has the claim's id, so no other claim's mark is taken back.
	protected void Release()
	{
		m_Lane.Push(new ShardwardenRequest(), "v1/marks/release", m_Body);
	}
};
