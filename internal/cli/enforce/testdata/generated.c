// Written by "shardwarden export". Call each Register() on the server and the client.
// The enums belong in 3_Game or with the classes, and the classes in 4_World.
// "shardwarden import" also reads the comments in JSON: they say what RaG Core cannot.

enum My_ModRPC
{
	CONFIG = 100,
	OPEN_DOOR = 101,
	OPEN_DOOR_2 = 102,
	TRADE = 103,
	OLD = 104,
	OLDER = 106,
	WEATHER = 105,
	FIRE = 107,
	BUY = 108,
	LEGACY = 7
};

class My_ModRPCRegistry
{
	static bool Register()
	{
		// shardwarden: {"module": "My Mod", "reserved_ids": [-5,7], "retire": ["Older"], "version": 2}
		if (!RaG_RPCService.RegisterRange("My Mod", 100, 199))
			return false;

		if (!RaG_RPCService.RegisterRPC("My Mod", "Config", My_ModRPC.CONFIG, RaG_RPCDirection.SERVER_TO_CLIENT))
			return false;

		if (!RaG_RPCService.RegisterRPC("My Mod", "OpenDoor", My_ModRPC.OPEN_DOOR, RaG_RPCDirection.CLIENT_TO_SERVER, "", false, true, false, 0, 3.0))
			return false;

		// shardwarden: {"module": "My Mod", "rpc": "open door", "burst": 3, "min_interval_ms": 500}
		if (!RaG_RPCService.RegisterRPC("My Mod", "open door", My_ModRPC.OPEN_DOOR_2, RaG_RPCDirection.CLIENT_TO_SERVER, "Door"))
			return false;

		// shardwarden: {"module": "My Mod", "rpc": "Trade", "min_interval_ms": 500, "shadow": true}
		if (!RaG_RPCService.RegisterRPC("My Mod", "Trade", My_ModRPC.TRADE, RaG_RPCDirection.CLIENT_TO_SERVER))
			return false;

		// shardwarden: {"module": "My Mod", "rpc": "Old", "direction": "client_to_server", "id": 104, "retired": true}

		// shardwarden: {"module": "My Mod", "rpc": "Older", "direction": "client_to_server", "id": 106, "retired": true}

		// shardwarden: {"module": "My Mod", "rpc": "Weather", "direction": "server_to_server", "id": 105}

		// shardwarden: {"module": "My Mod", "rpc": "Fire", "min_interval_ms": 100, "tolerance_ms": 30}
		if (!RaG_RPCService.RegisterRPC("My Mod", "Fire", My_ModRPC.FIRE, RaG_RPCDirection.CLIENT_TO_SERVER))
			return false;

		// shardwarden: {"module": "My Mod", "rpc": "Buy", "authority": "cluster"}
		if (!RaG_RPCService.RegisterRPC("My Mod", "Buy", My_ModRPC.BUY, RaG_RPCDirection.CLIENT_TO_SERVER, "", false, false, false, 100))
			return false;

		// shardwarden: {"module": "My Mod", "rpc": "Legacy", "direction": "client_to_server", "id": 7}

		return true;
	}
};

class _2LinesRPCRegistry
{
	static bool Register()
	{
		// shardwarden: {"module": "2Lines", "reserved_ids": [0]}

		return true;
	}
};
