using System;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;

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

        /// <summary>The time on that clock.</summary>
        public static TimeSpan Now => Clock.Elapsed;

        public TimeSpan Left => TimeSpan.FromTicks(Math.Max(0, (at - Clock.Elapsed).Ticks));

        public bool Passed => Left < Slack;

        public static Deadline In(TimeSpan time) => new Deadline(Clock.Elapsed + time);

        /// <summary>At least 1, since 0 would be left out of a request.</summary>
        public static long MsSince(TimeSpan moment) => Math.Max(1, (long)(Now - moment).TotalMilliseconds);

        /// <summary>Returns whether the task ended in time. It throws only if life ends.</summary>
        public async Task<bool> WaitFor(Task task, CancellationToken life)
        {
            using var timer = CancellationTokenSource.CreateLinkedTokenSource(life);
            await Task.WhenAny(task, Task.Delay(Left, timer.Token));
            timer.Cancel();
            life.ThrowIfCancellationRequested();
            return task.IsCompleted;
        }
    }
}
