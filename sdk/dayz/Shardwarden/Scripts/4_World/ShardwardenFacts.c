// Describes senders and targets. The facts come from the engine, never from a payload.
class ShardwardenFacts : Managed
{
	static const int MAX_KINDS = 64;

	protected ref array<string> m_ScriptKinds;
	// Cached by config class. The game has a fixed number of those, which bounds the map.
	protected ref map<string, ref array<string>> m_Kinds = new map<string, ref array<string>>();

	void ShardwardenFacts(array<string> scriptKinds)
	{
		m_ScriptKinds = scriptKinds;
		if (!scriptKinds)
			m_ScriptKinds = new array<string>();
	}

	ShardwardenSender DescribeSender(PlayerIdentity identity)
	{
		if (!identity)
			return null;

		ShardwardenSender sender = new ShardwardenSender();
		sender.identity = identity.GetId();
		Man man = identity.GetPlayer();
		if (man)
		{
			sender.player = new ShardwardenPlayer();
			sender.player.identity = IdentityOf(man);
			sender.player.alive = man.IsAlive();
			sender.player.position = man.GetPosition();
		}
		return sender;
	}

	ShardwardenTarget DescribeTarget(Object thing)
	{
		if (!thing)
			return null;

		ShardwardenTarget target = new ShardwardenTarget();
		target.id = IdOf(thing);
		target.position = thing.GetPosition();
		EntityAI entity = EntityAI.Cast(thing);
		if (entity)
		{
			Man owner = Man.Cast(entity);
			if (!owner)
				owner = entity.GetHierarchyRootPlayer();
			target.owner = IdentityOf(owner);
			target.kinds = KindsOf(entity);
		}
		return target;
	}

	protected string IdentityOf(Man man)
	{
		if (!man || !man.GetIdentity())
			return "";
		return man.GetIdentity().GetId();
	}

	// Returns the most stable id that the object has. Only a player's is the same on every server.
	protected string IdOf(Object thing)
	{
		string identity = IdentityOf(Man.Cast(thing));
		if (identity != "")
			return "player:" + identity;

		int a, b, c, d;
		EntityAI entity = EntityAI.Cast(thing);
		if (entity)
			entity.GetPersistentID(a, b, c, d);
		if (a != 0 || b != 0 || c != 0 || d != 0)
			return string.Format("entity:%1,%2,%3,%4", a, b, c, d);

		thing.GetNetworkID(a, b);
		if (a != 0 || b != 0)
			return string.Format("network:%1,%2", a, b);

		vector position = thing.GetPosition();
		return "at:" + position.ToString();
	}

	// Scripts can list an entity's config ancestors, which is what IsKindOf uses. They cannot
	// list its script ancestors, so each name in script_kinds is tested instead.
	protected array<string> KindsOf(EntityAI entity)
	{
		string type = entity.GetType();
		if (m_Kinds.Contains(type))
			return m_Kinds.Get(type);

		array<string> kinds = new array<string>();
		GetGame().ConfigGetObjectFullPath(entity, kinds);
		kinds.Insert(entity.ClassName());
		foreach (string kind : m_ScriptKinds)
		{
			typename scriptClass = kind.ToType();
			if (scriptClass && entity.IsInherited(scriptClass))
				kinds.Insert(kind);
		}
		while (kinds.Count() > MAX_KINDS)
			kinds.RemoveOrdered(MAX_KINDS);

		m_Kinds.Set(type, kinds);
		return kinds;
	}
};
