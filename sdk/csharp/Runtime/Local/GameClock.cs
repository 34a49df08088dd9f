using System;
using System.Diagnostics;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The clock that measures local intervals, in TimeSpan ticks. Timeouts and retries never use it.</summary>
    internal sealed class GameClock
    {
        private const long LongestTick = 250 * TimeSpan.TicksPerMillisecond;

        private readonly double ticksPerStamp = (double)TimeSpan.TicksPerSecond / Stopwatch.Frequency;
        private readonly long firstStamp = Stopwatch.GetTimestamp();
        private readonly Func<TimeSpan>? replacement;
        private readonly CallbackQueue callbacks;
        private long lastRead;
        private long tickLength;

        // The game's time and the real time at which Pump last saw the game's clock advance.
        private long tickGameTime, tickRealTime;

        public GameClock(Func<TimeSpan>? replacement, CallbackQueue callbacks)
        {
            this.replacement = replacement;
            this.callbacks = callbacks;
        }

        public long Now => replacement == null ? RealTime : replacement().Ticks;

        /// <summary>
        /// How far Now may be behind real time, since a game's clock stands still between two ticks. Intervals that are handed
        /// over are extended by this much, so that they do not close early.
        /// </summary>
        public long Lag => Interlocked.Read(ref tickLength);

        private long RealTime => (long)((Stopwatch.GetTimestamp() - firstStamp) * ticksPerStamp);

        /// <summary>Measures the length of the game's tick. Only Pump calls this, once a frame.</summary>
        public void MeasureTick()
        {
            var gameTime = ReadSafely();
            if (replacement == null || gameTime == tickGameTime) return;
            var realTime = RealTime;
            if (tickRealTime != 0)
            {
                // A test's clock may jump ahead, but it cannot lag by more than the real time that has passed.
                var length = Math.Min(gameTime - tickGameTime, realTime - tickRealTime);
                Interlocked.Exchange(ref tickLength, Math.Min(length, LongestTick));
            }
            tickGameTime = gameTime;
            tickRealTime = realTime;
        }

        /// <summary>
        /// Reads the clock. If the game's clock throws, as Unity's does off the main thread, this returns the last time that
        /// was read, so that a hand-over can go on. Pump reads the clock once a frame.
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
                callbacks.ReportOnce("reading ShardConfig.Clock", new ShardwardenException(ErrorCodes.CallbackThrew, error.Message, error));
                return Interlocked.Read(ref lastRead);
            }
        }
    }
}
