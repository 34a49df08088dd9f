// The JSON bodies of requests and replies. JsonSerializer writes every field under its
// own name, and a node refuses fields that it does not know. So add no other fields.

class ShardwardenBody : Managed
{
	string token;
	string shard;
};

class ShardwardenCheckBody : ShardwardenBody
{
	ref array<ref ShardwardenCall> calls = new array<ref ShardwardenCall>();
};

class ShardwardenCall : Managed
{
	int rpc_id;
	string call_id;
	string method;
	ref ShardwardenSender sender;
	ref ShardwardenTarget target;
};

class ShardwardenSender : Managed
{
	string identity;
	ref ShardwardenPlayer player;
};

class ShardwardenPlayer : Managed
{
	string identity;
	bool alive;
	vector position;
};

class ShardwardenTarget : Managed
{
	string id;
	ref array<string> kinds;
	string owner;
	vector position;
};

class ShardwardenPayloadFailureBody : ShardwardenBody
{
	int rpc_id;
	string identity;
};

class ShardwardenConnectBody : ShardwardenBody
{
	string identity;
	string connection;
	string mission;
	ref array<string> aliases = new array<string>();
	bool fresh_client;
	bool resume;
	string request_id;
};

// A separate class, because older nodes refuse age_ms.
class ShardwardenResumeBody : ShardwardenConnectBody
{
	int age_ms;
};

class ShardwardenDisconnectBody : ShardwardenBody
{
	string identity;
	string connection;
	bool transfer;
	string request_id;
};

// For a claim, and for its release.
class ShardwardenClaimBody : ShardwardenBody
{
	string identity;
	string connection;
	string module;
	string claim_id;
};

class ShardwardenHeartbeatBody : ShardwardenBody
{
	string mission;
	string request_id;
};

// A separate class, because older nodes refuse checkpoint.
class ShardwardenCheckpointBody : ShardwardenHeartbeatBody
{
	string checkpoint;
};

class ShardwardenFinishBody : ShardwardenBody
{
	string mission;
};

// The reply of any route. Fields that a reply lacks stay zero.
class ShardwardenReply : Managed
{
	bool ok;
	ref ShardwardenError error;
	ref array<ref ShardwardenVerdict> verdicts;
	string outcome;
	bool superseded;
	bool stale;
	string checkpoint;
};

// A claim's reply needs its own class, because "send" is a list in a connect's reply.
class ShardwardenClaimReply : Managed
{
	bool send;
};

class ShardwardenError : Managed
{
	string code;
	string message;
};

class ShardwardenVerdict : Managed
{
	bool accepted;
	string reason;
	string message;
	int retry_after_ms;
	bool degraded;
	ref ShardwardenShadowRefusal shadow;

	// Whether the call was accepted only because its definition has shadow: true.
	bool WouldBeRefused()
	{
		return shadow && shadow.reason != "";
	}

	static ShardwardenVerdict Refusal(string why, string detail)
	{
		ShardwardenVerdict verdict = new ShardwardenVerdict();
		verdict.reason = why;
		verdict.message = detail;
		return verdict;
	}
};

class ShardwardenShadowRefusal : Managed
{
	string reason;
	string message;
	int retry_after_ms;
};
