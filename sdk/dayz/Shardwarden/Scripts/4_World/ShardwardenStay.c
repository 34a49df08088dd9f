// One player's time on this server.
class ShardwardenStay : Managed
{
	string m_Identity;
	string m_Connection;
	string m_SteamId;
	string m_Name;
	bool m_Transfers;
	bool m_Ended;
	// The cluster may not know of this stay: its connect failed, or the server had expired.
	bool m_NeedsConnect;
	bool m_Resumes;
	// Whether and when its connect was first sent.
	bool m_Sent;
	int m_SentAt;
};

class ShardwardenConnectRequest : ShardwardenRequest
{
	ref ShardwardenStay m_Stay;
	ref ShardwardenCluster m_Cluster;
	string m_Id;
	string m_Mission;
	bool m_Resumes;
	bool m_WithAge;
	bool m_WithName = true;

	override void OnSend()
	{
		int now = GetGame().GetTime();
		if (!m_Stay.m_Sent)
			m_Stay.m_SentAt = now;
		m_Stay.m_Sent = true;

		// JsonSerializer may use the declared type of its argument, so each branch declares its own.
		string text;
		if (m_WithAge)
		{
			ShardwardenResumeBody resume = new ShardwardenResumeBody();
			Fill(resume);
			resume.age_ms = now - m_Stay.m_SentAt;
			m_Cluster.m_Json.WriteToString(resume, false, text);
		}
		else
		{
			ShardwardenConnectBody body = new ShardwardenConnectBody();
			Fill(body);
			m_Cluster.m_Json.WriteToString(body, false, text);
		}
		m_Body = text;
	}

	override bool FallBack(string problem)
	{
		if (m_WithAge && problem.IndexOf("age_ms") >= 0)
		{
			m_WithAge = false;
			return true;
		}
		// A name is the player's own text, and an older node refuses one that is not UTF-8.
		bool hadName = m_WithName;
		m_WithName = false;
		return hadName;
	}

	protected void Fill(ShardwardenConnectBody body)
	{
		m_Cluster.AddCredentials(body);
		body.identity = m_Stay.m_Identity;
		body.connection = m_Stay.m_Connection;
		body.mission = m_Mission;
		body.aliases.Insert(m_Stay.m_SteamId);
		if (m_WithName)
			body.aliases.Insert(m_Stay.m_Name);
		// A DayZ client forgets its one-time data whenever it joins a server.
		body.fresh_client = true;
		body.resume = m_Resumes;
		body.request_id = m_Id;
	}

	override void OnFailure(string problem)
	{
		m_Stay.m_NeedsConnect = true;
	}
};

class ShardwardenClaimRequest : ShardwardenRequest
{
	ref ShardwardenStay m_Stay;
	ref ShardwardenClaimCallback m_Callback;
	// A reference cycle while the request is queued. It is broken when the request leaves the queue.
	ref ShardwardenRequestQueue m_Requests;

	override void OnReply(ShardwardenReply reply, string data)
	{
		ShardwardenClaimReply claim = new ShardwardenClaimReply();
		JsonSerializer json = new JsonSerializer();
		string readError;
		json.ReadFromString(claim, data, readError);

		if (reply.stale || m_Stay.m_Ended)
			m_Callback.OnLost("stale");
		else if (!claim.send)
			m_Callback.OnLost("sent");
		else if (!m_Callback.OnWon())
			Release();
	}

	override void OnFailure(string problem)
	{
		// The claim may have succeeded and only its reply was lost. The mark would then block the send.
		Release();
		m_Callback.OnLost("unavailable");
	}

	// The body has the claim's id, so this cannot remove another claim's mark.
	protected void Release()
	{
		m_Requests.Push(new ShardwardenRequest(), "v1/marks/release", m_Body);
	}
};
