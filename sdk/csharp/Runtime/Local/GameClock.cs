using System;
using System.Diagnostics;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The clock of local intervals, in ticks of a TimeSpan. Timeouts and retries never use it.</summary>
    internal sealed class GameClock
    {
        private readonly double ticksPerStamp = (double)TimeSpan.TicksPerSecond / Stopwatch.Frequency;
        private readonly long firstStamp = Stopwatch.GetTimestamp();
        private readonly Func<TimeSpan>? replacement;
        private readonly Mailbox mailbox;
        private long lastRead;

        public GameClock(Func<TimeSpan>? replacement, Mailbox mailbox)
        {
            this.replacement = replacement;
            this.mailbox = mailbox;
        }

        public long Now => replacement == null ? (long)((Stopwatch.GetTimestamp() - firstStamp) * ticksPerStamp) : replacement().Ticks;

        /// <summary>
        /// A hand-over must go on if the game's clock throws, as Unity's does off the main thread.
        /// It then gets the time of the last read that worked. Pump makes one in each frame.
        /// </summary>
        public long ReadSafely()
        {
            try
            {
                var now = Now;
                Interlocked.Exchange(ref lastRead, now);
                return now;
            }
            catch (Exception error)
            {
                mailbox.ReportOnce("reading ShardConfig.Clock", new ShardwardenException(ErrorCodes.CallbackThrew, error.Message, error));
                return Interlocked.Read(ref lastRead);
            }
        }
    }
}
