modded class MissionServer
{
	override void OnInit()
	{
		Shardwarden.Start();
		super.OnInit();
	}

	override void OnUpdate(float timeslice)
	{
		super.OnUpdate(timeslice);
		Shardwarden.Update();
	}

	// Also called for a respawn.
	override void InvokeOnConnect(PlayerBase player, PlayerIdentity identity)
	{
		Shardwarden.Arrive(identity, false);
		super.InvokeOnConnect(player, identity);
	}

	// A new game client takes over a character that is still in the world.
	override void OnClientReconnectEvent(PlayerIdentity identity, PlayerBase player)
	{
		Shardwarden.Arrive(identity, true);
		super.OnClientReconnectEvent(identity, player);
	}

	// The identity may be null by now.
	override void PlayerDisconnected(PlayerBase player, PlayerIdentity identity, string uid)
	{
		super.PlayerDisconnected(player, identity, uid);
		Shardwarden.Leave(uid);
	}

	override void OnMissionFinish()
	{
		Shardwarden.Finish();
		super.OnMissionFinish();
	}
};
