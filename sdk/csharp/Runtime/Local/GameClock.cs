using System;
using System.Diagnostics;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The clock of local intervals, in ticks of a TimeSpan. Timeouts and retries never use it.</summary>
    internal sealed class GameClock
    {
        private const long LongestTick = 250 * TimeSpan.TicksPerMillisecond;

        private readonly double ticksPerStamp = (double)TimeSpan.TicksPerSecond / Stopwatch.Frequency;
        private readonly long firstStamp = Stopwatch.GetTimestamp();
        private readonly Func<TimeSpan>? replacement;
        private readonly Mailbox mailbox;
        private long lastRead;
        private long tickLength;
        // The game's time and the process's when Pump last saw a new tick.
        private long tickGameTime, tickRealTime;

        public GameClock(Func<TimeSpan>? replacement, Mailbox mailbox)
        {
            this.replacement = replacement;
            this.mailbox = mailbox;
        }

        public long Now => replacement == null ? RealTime : replacement().Ticks;

        /// <summary>
        /// How far Now may be behind, since a game's clock stands still between two ticks. Intervals that
        /// arrive are that much longer, or they would close early.
        /// </summary>
        public long Lag => Interlocked.Read(ref tickLength);

        private long RealTime => (long)((Stopwatch.GetTimestamp() - firstStamp) * ticksPerStamp);

        /// <summary>Pump alone calls this, once in each frame.</summary>
        public void MeasureTick()
        {
            var gameTime = ReadSafely();
            if (replacement == null || gameTime == tickGameTime) return;
            var realTime = RealTime;
            if (tickRealTime != 0)
            {
                // A test's clock may leap, and is behind by no more than the time that has really passed.
                var length = Math.Min(gameTime - tickGameTime, realTime - tickRealTime);
                Interlocked.Exchange(ref tickLength, Math.Min(length, LongestTick));
            }
            tickGameTime = gameTime;
            tickRealTime = realTime;
        }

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
