namespace Shardwarden
{
    /// <summary>The intervals that a lift names. A new filter names all of them.</summary>
    internal sealed class KeyFilter
    {
        /// <summary>0 for every RPC.</summary>
        public int RpcId { get; set; }

        /// <summary>Null for any. The empty string names the intervals without one, as it does for Method and Shard.</summary>
        public string? Target { get; set; }

        public string? Method { get; set; }

        public string? Shard { get; set; }

        /// <summary>The shard that keeps the intervals. It is the shard of every key that has one.</summary>
        public string OwnShard { get; set; } = "";

        public static KeyFilter FromLift(Json lift, string ownShard)
        {
            string? Part(string name) => lift.Fields.ContainsKey(name) ? lift[name].Text : null;
            return new KeyFilter { RpcId = lift["rpc_id"].Int, Target = Part("target_id"), Method = Part("method"), Shard = Part("shard"), OwnShard = ownShard };
        }

        public bool Names(in IntervalKey key) =>
            (RpcId == 0 || RpcId == key.RpcId)
            && (Target == null || Target == key.Target)
            && (Method == null || Method == key.Method)
            && (Shard == null || Shard == (key.PerShard ? OwnShard : ""));
    }
}
