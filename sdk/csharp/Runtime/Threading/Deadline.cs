using System;
using System.Diagnostics;

namespace Shardwarden
{
    /// <summary>A moment on a clock that never jumps.</summary>
    internal readonly struct Deadline
    {
        private static readonly Stopwatch Clock = Stopwatch.StartNew();

        // Timers count whole milliseconds, and may fire a little early.
        private static readonly TimeSpan Slack = TimeSpan.FromMilliseconds(20);

        private readonly TimeSpan at;

        private Deadline(TimeSpan at) => this.at = at;

        public TimeSpan Left => TimeSpan.FromTicks(Math.Max(0, (at - Clock.Elapsed).Ticks));

        public bool Passed => Left < Slack;

        public static Deadline In(TimeSpan time) => new Deadline(Clock.Elapsed + time);
    }
}
