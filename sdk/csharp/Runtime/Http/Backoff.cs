using System;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The pause before a request that is repeated without end is tried again.</summary>
    internal sealed class Backoff
    {
        private const int FirstMs = 10, LongestMs = 250;

        // For an error that waiting is unlikely to mend, such as that of a node which is too old.
        private static readonly TimeSpan AfterRefusal = TimeSpan.FromSeconds(5);

        private int nextMs = FirstMs;

        public TimeSpan After(ShardwardenException error) => error.IsTemporary ? Next() : AfterRefusal;

        public TimeSpan Next()
        {
            var pauseMs = Volatile.Read(ref nextMs);
            Volatile.Write(ref nextMs, Math.Min(2 * pauseMs, LongestMs));
            return TimeSpan.FromMilliseconds(pauseMs);
        }

        public void Reset() => Volatile.Write(ref nextMs, FirstMs);
    }
}
