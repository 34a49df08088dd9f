using System;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>A point in time on the process's monotonic clock.</summary>
    internal readonly struct Deadline
    {
        private static readonly Stopwatch Clock = Stopwatch.StartNew();

        // Timers count whole milliseconds, and may fire a little early.
        private static readonly TimeSpan Slack = TimeSpan.FromMilliseconds(20);

        private readonly TimeSpan at;

        private Deadline(TimeSpan at) => this.at = at;

        /// <summary>The current time on that clock.</summary>
        public static TimeSpan Now => Clock.Elapsed;

        public TimeSpan Left => TimeSpan.FromTicks(Math.Max(0, (at - Clock.Elapsed).Ticks));

        public bool Passed => Left < Slack;

        public static Deadline In(TimeSpan time) => new Deadline(Clock.Elapsed + time);

        /// <summary>The milliseconds since a moment. At least 1, because 0 would be left out of a request.</summary>
        public static long MsSince(TimeSpan moment) => Math.Max(1, (long)(Now - moment).TotalMilliseconds);

        /// <summary>Waits for the task, and returns whether it ended before the deadline. It throws only when the client stops.</summary>
        public async Task<bool> WaitFor(Task task, CancellationToken stopping)
        {
            using var timer = CancellationTokenSource.CreateLinkedTokenSource(stopping);
            await Task.WhenAny(task, Task.Delay(Left, timer.Token));
            timer.Cancel();
            stopping.ThrowIfCancellationRequested();
            return task.IsCompleted;
        }
    }

    internal static class TimeSpans
    {
        public static TimeSpan Min(TimeSpan a, TimeSpan b) => a < b ? a : b;
    }
}
