using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>The players on this shard: from the call of Join or Connect until they leave or connect elsewhere.</summary>
    internal sealed class Roster
    {
        private const int MaxPlayers = 1 << 18;

        private readonly Dictionary<string, Stay> stays = new Dictionary<string, Stay>();

        // For the stays that are not local: when the connect was first sent.
        private readonly Dictionary<string, TimeSpan> connectedAt = new Dictionary<string, TimeSpan>();

        public void Add(Stay stay, bool local = false)
        {
            lock (stays)
            {
                if (stays.Count >= MaxPlayers && !stays.ContainsKey(stay.Identity))
                {
                    throw new ShardwardenException(ErrorCodes.LimitExceeded, $"{MaxPlayers} players are connected through this client");
                }
                if (local || Find(stay.Identity) != stay) connectedAt.Remove(stay.Identity);
                stays[stay.Identity] = stay;
            }
        }

        /// <summary>Records when the connect of a stay that is not local was first sent.</summary>
        public void NoteSent(Stay stay)
        {
            lock (stays)
            {
                if (Find(stay.Identity) == stay) connectedAt.TryAdd(stay.Identity, Deadline.Now);
            }
        }

        /// <summary>The stays that are not local and whose connect has been sent.</summary>
        public (Stay Stay, TimeSpan ConnectedAt)[] Connected()
        {
            lock (stays) return connectedAt.Select(entry => (stays[entry.Key], entry.Value)).ToArray();
        }

        /// <summary>Removes exactly this stay, not a later one of the same player.</summary>
        public bool Remove(Stay stay)
        {
            lock (stays)
            {
                if (Find(stay.Identity) != stay) return false;
                connectedAt.Remove(stay.Identity);
                return stays.Remove(stay.Identity);
            }
        }

        public Stay? Find(string identity)
        {
            lock (stays) return stays.TryGetValue(identity, out var stay) ? stay : (Stay?)null;
        }

        /// <summary>Fills in the connection, if that was left out and is known.</summary>
        public Stay Complete(Stay stay) => stay.Connection.Length > 0 ? stay : Find(stay.Identity) ?? stay;

        public Stay[] All()
        {
            lock (stays) return stays.Values.ToArray();
        }

        public void Clear()
        {
            lock (stays)
            {
                stays.Clear();
                connectedAt.Clear();
            }
        }
    }
}
