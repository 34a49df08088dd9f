using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// Remembers which messages each player has received, so that duplicates are dropped. It also tracks this shard's own
    /// messages that are on their way to a player through the cluster, so that one delivered in process cannot overtake them.
    /// </summary>
    internal sealed class DeliveryTracker
    {
        private const int MaxSeen = 1 << 17;
        private const int MaxAwaited = 1 << 16;

        private readonly object gate = new object();
        private readonly HashSet<(string Id, string Identity)> seen = new();
        private readonly Queue<(string Id, string Identity)> seenInOrder = new();

        // By identity: how many sends are unanswered, and the id of the last message that may arrive through this shard's inbox.
        private readonly Dictionary<string, int> unanswered = new Dictionary<string, int>();
        private readonly Dictionary<string, string> awaited = new Dictionary<string, string>();

        public bool HasSeen(string id, string identity)
        {
            lock (gate) return seen.Contains((id, identity));
        }

        /// <summary>Records a delivery to a player or, without an identity, to the whole shard. Returns false for a duplicate.</summary>
        public bool MarkSeen(string id, string identity = "")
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

        public bool HasMessageInFlight(string identity)
        {
            lock (gate) return unanswered.ContainsKey(identity) || awaited.ContainsKey(identity);
        }

        public void BeginSend(string[] identities)
        {
            lock (gate)
            {
                foreach (var identity in identities) unanswered[identity] = unanswered.GetValueOrDefault(identity) + 1;
            }
        }

        /// <summary>
        /// Records the answer to a send. If an awaited message never arrives, the only cost is that the next one also goes
        /// through the cluster.
        /// </summary>
        public void EndSend(string[] identities, SendResult result, string ownShard)
        {
            lock (gate)
            {
                foreach (var identity in identities)
                {
                    unanswered[identity]--;
                    if (unanswered[identity] == 0) unanswered.Remove(identity);
                }
                if (awaited.Count >= MaxAwaited) awaited.Clear(); // nearly all are for players who connected elsewhere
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
