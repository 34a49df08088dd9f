// Another mod, which uses ours and prints the results that it gets.

class VerdictPrinter : ShardwardenCheckCallback
{
	override void OnVerdict(ShardwardenVerdict verdict)
	{
		super.OnVerdict(verdict);
		if (verdict.WouldBeRefused())
			Print("shadow:" + verdict.shadow.reason);
		else if (verdict.accepted)
			Print("accepted");
		else
			Print(verdict.reason);
	}
};

class Sender : ShardwardenClaimCallback
{
	override bool OnWon()
	{
		Print("won");
		return true;
	}

	override void OnLost(string reason) { Print("lost:" + reason); }
};

// Tests run their statements in this class.
class User
{
	static ref MissionServer mission = new MissionServer();

	static PlayerIdentity Join(string id, string name = "Survivor")
	{
		PlayerIdentity identity = new PlayerIdentity();
		identity.id = id;
		identity.name = name;
		identity.player = new PlayerBase();
		identity.player.type = "SurvivorF_Eva";
		identity.player.identity = identity;
		identity.player.position = Vector(10, 0, 10);
		mission.InvokeOnConnect(identity.player, identity);
		return identity;
	}

	static void Quit(PlayerIdentity identity) { mission.PlayerDisconnected(identity.player, null, identity.id); }

	static ItemBase Crate(int persistentId, int x = 11)
	{
		ItemBase crate = new ItemBase();
		crate.type = "Crate";
		crate.persistentId = persistentId;
		crate.position = Vector(x, 0, 10);
		return crate;
	}

	static void Check(PlayerIdentity sender, Object target, int id, string method = "") { Shardwarden.Check(sender, target, id, new VerdictPrinter(), method); }

	static void Claim(PlayerIdentity identity) { Shardwarden.Claim(identity, "Mod", new Sender()); }
};
