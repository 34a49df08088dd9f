using System;

namespace Shardwarden
{
    /// <summary>A definition with the values that a check needs, computed once. Times are in TimeSpan ticks.</summary>
    internal sealed class Rule
    {
        private const long WriteBehindAboveMs = 2000;

        public Rule(Definition definition, string shard, bool understood = true)
        {
            Definition = definition;
            Shard = shard;
            Understood = understood;
            FromClient = definition.Direction == Directions.ClientToServer;
            BetweenServers = definition.Direction == Directions.ServerToServer;
            AnyTarget = definition.RateScope == RateScopes.Identity;
            PerShard = definition.RateScope == RateScopes.ShardTarget;
            Interval = definition.MinIntervalMs * TimeSpan.TicksPerMillisecond;
            SpareCalls = Math.Max(definition.Burst - 1, 0);
            Slack = (SpareCalls * Interval) + (definition.ToleranceMs * TimeSpan.TicksPerMillisecond);
            WrittenBehind = definition.MinIntervalMs > WriteBehindAboveMs;
            var clusterDecides = definition.SurvivesDisconnect || definition.Authority == Authorities.Cluster;
            NeedsNode = !understood || (clusterDecides && Interval > 0);
        }

        public Definition Definition { get; }

        /// <summary>This client's shard, for refusal messages.</summary>
        public string Shard { get; }

        /// <summary>False if the definition has a rule from a later version, which only a node can judge.</summary>
        public bool Understood { get; }

        /// <summary>Whether only a node can accept a call, even for a joined player.</summary>
        public bool NeedsNode { get; }

        public bool FromClient { get; }

        public bool BetweenServers { get; }

        public bool AnyTarget { get; }

        public bool PerShard { get; }

        public long Interval { get; }

        /// <summary>How many calls of a burst may follow the first.</summary>
        public int SpareCalls { get; }

        /// <summary>How long before an interval closes the next call may be accepted. It comes from the burst and the tolerance.</summary>
        public long Slack { get; }

        /// <summary>The holder writes these intervals to the store while the stay goes on.</summary>
        public bool WrittenBehind { get; }

        /// <summary>Shared with the rules that replace this one, so that no count is lost.</summary>
        public AcceptedCount Accepted { get; set; } = new AcceptedCount();

        /// <summary>
        /// Whether shadow mode accepts a call that failed for this reason. It never accepts what no tuning of the rules would:
        /// a malformed call, a retired id, a player who has left, or a player posing as a server.
        /// </summary>
        public bool Waives(string reason)
        {
            if (!Definition.Shadow || Definition.Retired || !Understood) return false;
            if (reason is Reasons.InvalidCall or Reasons.NotHolder) return false;
            return !(reason == Reasons.WrongSide && BetweenServers);
        }
    }
}
