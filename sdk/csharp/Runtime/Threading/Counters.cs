using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>Counts by reason or code, of which there are few.</summary>
    internal sealed class Counters
    {
        private const int MaxNames = 256;

        private readonly Dictionary<string, long> counts = new Dictionary<string, long>();

        public void Add(string name)
        {
            lock (counts)
            {
                if (counts.TryGetValue(name, out var count) || counts.Count < MaxNames) counts[name] = count + 1;
            }
        }

        public IReadOnlyDictionary<string, long> Snapshot()
        {
            lock (counts) return new Dictionary<string, long>(counts);
        }
    }
}
