using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// Remembers which messages have reached whom, so that a repeat is dropped, and which of this
    /// shard's own are still on their way to a player, so that one served in process overtakes none.
    /// </summary>
    internal sealed class Trail
    {
        private const int MaxSeen = 1 << 17, MaxAwaited = 1 << 16;

        private readonly object gate = new object();
        private readonly HashSet<(string Id, string Identity)> seen = new();
        private readonly Queue<(string Id, string Identity)> seenInOrder = new();

        // By identity: how many sends have no answer yet, and the id of the last that may come through the inbox.
        private readonly Dictionary<string, int> unanswered = new Dictionary<string, int>();
        private readonly Dictionary<string, string> awaited = new Dictionary<string, string>();

        public bool HasSeen(string id, string identity)
        {
            lock (gate) return seen.Contains((id, identity));
        }

        /// <summary>Notes a delivery to a player, or else to the whole shard. Returns whether it is the first.</summary>
        public bool See(string id, string identity = "")
        {
            if (id.Length == 0) return true; // it never left the process
            lock (gate)
            {
                if (!seen.Add((id, identity))) return false;
                seenInOrder.Enqueue((id, identity));
                if (seenInOrder.Count > MaxSeen) seen.Remove(seenInOrder.Dequeue());
                if (awaited.GetValueOrDefault(identity) == id) awaited.Remove(identity);
                return true;
            }
        }

        public bool IsTravelling(string identity)
        {
            lock (gate) return unanswered.ContainsKey(identity) || awaited.ContainsKey(identity);
        }

        public void Depart(string[] identities)
        {
            lock (gate)
            {
                foreach (var identity in identities) unanswered[identity] = unanswered.GetValueOrDefault(identity) + 1;
            }
        }

        /// <summary>An awaited message that never comes costs only that the next goes through the cluster too.</summary>
        public void Settle(string[] identities, SendResult result, string ownShard)
        {
            lock (gate)
            {
                foreach (var identity in identities)
                {
                    if (--unanswered[identity] == 0) unanswered.Remove(identity);
                }
                if (awaited.Count >= MaxAwaited) awaited.Clear(); // nearly all are of players who landed elsewhere
                foreach (var target in result.Targets)
                {
                    if (target.Identity.Length == 0 || target.Outcome == Outcomes.Full) continue;
                    var comesHere = target.Outcome == Outcomes.Held || (target.Outcome == Outcomes.Queued && target.Shard == ownShard);
                    if (comesHere && !seen.Contains((result.Id, target.Identity))) awaited[target.Identity] = result.Id;
                    else awaited.Remove(target.Identity);
                }
            }
        }
    }
}
