// The JSON of requests and replies. JsonSerializer writes every field under its own
// name and a node refuses those that it does not know, so these classes hold nothing
// else.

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

// Older nodes do not know its field.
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

// Older nodes do not know its field.
class ShardwardenCheckpointBody : ShardwardenHeartbeatBody
{
	string checkpoint;
};

class ShardwardenFinishBody : ShardwardenBody
{
	string mission;
};

// One class reads the reply of every route. What a reply lacks stays zero.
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

// A claim's reply needs its own: in that of a connect, "send" is a list.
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

	// Whether the call was accepted only because its rules are in shadow.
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
