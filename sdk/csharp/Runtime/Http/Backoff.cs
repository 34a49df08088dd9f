using System;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The pause between retries, which doubles with each one up to a limit. Any thread may use it.</summary>
    internal sealed class Backoff
    {
        private const int FirstMs = 10;
        private const int LongestMs = 250;

        // For an error that a retry is unlikely to fix, such as a node that is too old to know the route.
        private static readonly TimeSpan AfterPermanentError = TimeSpan.FromSeconds(5);

        private int nextMs = FirstMs;

        public TimeSpan After(ShardwardenException error) => error.IsTemporary ? Next() : AfterPermanentError;

        public TimeSpan Next()
        {
            var pauseMs = Volatile.Read(ref nextMs);
            Volatile.Write(ref nextMs, Math.Min(2 * pauseMs, LongestMs));
            return TimeSpan.FromMilliseconds(pauseMs);
        }

        public void Reset() => Volatile.Write(ref nextMs, FirstMs);
    }
}
