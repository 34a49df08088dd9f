// A stand-in for what the mod uses of DayZ, with the engine's names and parameters.
// The proto methods are in server_test.go. Global has the functions of no class.

class Managed
{
	proto string ClassName();
	proto bool IsInherited(typename type);
};

class string { proto static string Format(string format, void a, void b, void c, void d); };
class Math { proto static int RandomInt(int min, int max); };
class JsonFileLoader { proto static bool LoadFile(string filename, void data, string errorMessage); };

class JsonSerializer
{
	proto bool WriteToString(void variable, bool nice, string result);
	proto bool ReadFromString(void variable, string json, string error);
};

class RestCallback : Managed
{
	void OnSuccess(string data, int dataSize) {}
	void OnError(int errorCode) {}
	void OnTimeout() {}
};

class RestContext
{
	string url;
	void SetHeader(string value) {}
	proto int POST(RestCallback callback, string request, string data);
};

class RestApi
{
	RestContext GetRestContext(string url)
	{
		RestContext context = new RestContext();
		context.url = url;
		return context;
	}
};

class Object : Managed
{
	string type;
	vector position;
	string GetType() { return type; }
	vector GetPosition() { return position; }
	int networkId;
	proto void GetNetworkID(int low, int high);
};

class EntityAI : Object
{
	bool dead;
	ref Man carrier;
	bool IsAlive() { return !dead; }
	Man GetHierarchyRootPlayer() { return carrier; }
	int persistentId;
	proto void GetPersistentID(int b1, int b2, int b3, int b4);
};

class ItemBase : EntityAI {};

class Man : EntityAI
{
	ref PlayerIdentity identity;
	PlayerIdentity GetIdentity() { return identity; }
};

class PlayerBase : Man {};

class PlayerIdentity
{
	string id;
	string name;
	ref PlayerBase player;
	string GetId() { return id; }
	string GetPlainId() { return "7656-" + id; }
	string GetName() { return name; }
	Man GetPlayer() { return player; }
};

class Game
{
	static int time;
	static bool isClient;
	static int ancestors = 2;
	int GetTime() { return time; }
	bool IsDedicatedServer() { return !isClient; }

	void ConfigGetObjectFullPath(Object thing, array<string> path)
	{
		path.Insert(thing.GetType());
		for (int i = 0; i < ancestors; i++)
			path.Insert("Base" + i);
	}
};

class MissionServer
{
	void OnInit() {}
	void OnUpdate(float timeslice) {}
	void InvokeOnConnect(PlayerBase player, PlayerIdentity identity) {}
	void OnClientReconnectEvent(PlayerIdentity identity, PlayerBase player) {}
	void PlayerDisconnected(PlayerBase player, PlayerIdentity identity, string uid) {}
	void OnMissionFinish() {}
};

class Global
{
	static ref RestApi api;
	static RestApi GetRestApi() { return api; }
	static RestApi CreateRestApi() { api = new RestApi(); return api; }
	static Game GetGame() { return new Game(); }
	proto static void Print(string text);
	proto static vector Vector(float x, float y, float z);
	proto static void GetYearMonthDayUTC(int year, int month, int day);
	proto static void GetHourMinuteSecondUTC(int hour, int minute, int second);
};
