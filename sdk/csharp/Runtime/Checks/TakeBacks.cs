using System;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Undoes the interval that a call may have opened in the store before the client gave up on it. Otherwise a player could
    /// lose a daily reward without having received it. The call itself may still reach the store later, so each take-back is
    /// repeated for about a minute.
    /// </summary>
    internal sealed class TakeBacks
    {
        // Short intervals may use only half of this, so that a flood of them leaves room for the long ones.
        private const int MaxWaiting = 4096;

        // Without this limit, a take-back that nodes keep refusing (say, its RPC was purged) would stay queued for the whole interval.
        private const int MaxRefusals = 3;

        private static readonly TimeSpan ShortInterval = TimeSpan.FromMinutes(1);
        private static readonly double[] RepeatAfterSeconds = { 0.25, 1, 4, 16, 64 };

        private readonly Cluster cluster;
        private readonly PlayerBatcher batcher;
        private readonly CallbackQueue callbacks;
        private int waiting, neverSent;

        public TakeBacks(Cluster cluster, PlayerBatcher batcher, CallbackQueue callbacks)
        {
            this.cluster = cluster;
            this.batcher = batcher;
            this.callbacks = callbacks;
        }

        /// <summary>Whether every take-back has reached the store at least once, or has been dropped.</summary>
        public bool AreDelivered => Volatile.Read(ref neverSent) == 0;

        public void Add(PendingCheck check)
        {
            if (check.Rule is not { Interval: > 0 } rule || !cluster.SupportsLocalStays) return;
            var longest = TimeSpan.FromTicks(rule.Interval + rule.Slack);
            var room = longest < ShortInterval ? MaxWaiting / 2 : MaxWaiting;
            if (Interlocked.Increment(ref waiting) > room)
            {
                Interlocked.Decrement(ref waiting);
                callbacks.ReportOnce("a take-back", new ShardwardenException(ErrorCodes.LimitExceeded, $"{room} are waiting already"));
                return;
            }
            Interlocked.Increment(ref neverSent);
            var body = new JsonObject().Required("rpc_id", check.Key.RpcId).Add("identity", check.Sender)
                .Add("target_id", check.Target).Add("method", check.Key.Method).Add("call_id", check.CallId);
            _ = Repeat(body, Deadline.In(longest));
        }

        private async Task Repeat(JsonObject body, Deadline closes)
        {
            await Deliver(body, closes);
            Interlocked.Decrement(ref neverSent);
            var deliveredAt = Deadline.Now;
            foreach (var seconds in RepeatAfterSeconds)
            {
                var pause = Deadline.In(deliveredAt + TimeSpan.FromSeconds(seconds) - Deadline.Now).Left;
                if (pause >= closes.Left) break;
                await Task.Delay(pause, cluster.Stopping);
                await Deliver(body, closes);
            }
            Interlocked.Decrement(ref waiting);
        }

        private async Task Deliver(JsonObject body, Deadline closes)
        {
            var refusals = 0;
            while (!closes.Passed && refusals < MaxRefusals)
            {
                var answered = new TaskCompletionSource<ShardwardenException?>(TaskCreationOptions.RunContinuationsAsynchronously);
                var item = new BatchItem(BatchItem.TakeBacks, body, body, (_, failure) => answered.SetResult(failure));
                batcher.Add(() => item);
                var error = await answered.Task;
                if (error == null) return;
                if (item.FailedAlone && !error.IsTemporary) refusals++;
            }
        }
    }
}
