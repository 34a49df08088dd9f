using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>The players who are here: from the call of Connect until they leave or turn up elsewhere.</summary>
    internal sealed class Roster
    {
        private const int MaxPlayers = 1 << 18;

        private readonly Dictionary<string, Stay> stays = new Dictionary<string, Stay>();

        public void Add(Stay stay)
        {
            lock (stays)
            {
                if (stays.Count >= MaxPlayers && !stays.ContainsKey(stay.Identity))
                {
                    throw new ShardwardenException(ErrorCodes.LimitExceeded, $"{MaxPlayers} players are connected through this client");
                }
                stays[stay.Identity] = stay;
            }
        }

        /// <summary>Leaves a later stay of the same player alone.</summary>
        public bool Remove(Stay stay)
        {
            lock (stays) return Find(stay.Identity) == stay && stays.Remove(stay.Identity);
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
            lock (stays) stays.Clear();
        }
    }
}
