using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>
    /// One joined player's calls that the store decides. It keeps a flood on the shard: only a few calls
    /// of a key are under way, and a rate_limited is remembered for a moment and given to the others.
    /// </summary>
    internal sealed class StoreCalls
    {
        private const int MaxUnderWayForKey = 8, MaxWaiting = 1024, MaxRemembered = 256;

        private static readonly TimeSpan RememberFor = TimeSpan.FromSeconds(1);

        private readonly object gate = new object();
        private readonly Dictionary<IntervalKey, KeyQueue> queues = new();
        private readonly Dictionary<IntervalKey, (TimeSpan Until, TimeSpan RetryAt)> refusals = new();
        private readonly Turns<int> turns;
        private readonly Decider decider;
        private readonly Checker checker;
        private readonly Mailbox mailbox;
        private int lifts;

        public StoreCalls(Decider decider, Checker checker, Mailbox mailbox)
        {
            this.decider = decider;
            this.checker = checker;
            this.mailbox = mailbox;
            turns = new Turns<int>(mailbox);
        }

        /// <summary>Calls done in its RPC's turn.</summary>
        public void Submit(in Call call, Action<Verdict> done)
        {
            var rpcId = call.RpcId;
            if (TryRemembered(call, out var verdict))
            {
                Answer(rpcId, verdict, done);
                return;
            }
            if (turns.Count >= MaxWaiting)
            {
                var ruling = Ruling.Worded(Reasons.Unavailable, $"{MaxWaiting} calls of this player wait for their verdicts");
                ruling.Rule = checker.FindRule(rpcId);
                Answer(rpcId, decider.Refuse(rpcId, ruling), done);
                return;
            }
            var check = checker.Prepare(call);
            check.Done = turns.Take(rpcId, done, rpcId);
            Ask(check);
        }

        /// <summary>Delivers a verdict that is known already. Past the bound it cannot wait for its turn, and comes at once.</summary>
        public void Answer(int rpcId, in Verdict verdict, Action<Verdict> done)
        {
            if (turns.IsWaiting(rpcId) && turns.Count < MaxWaiting) turns.Take(rpcId, done, rpcId)(verdict);
            else mailbox.Guard(done, verdict, rpcId);
        }

        /// <summary>Calls check.Done once, on any thread.</summary>
        public void Ask(PendingCheck check)
        {
            lock (gate)
            {
                if (!queues.TryGetValue(check.Key, out var queue)) queues[check.Key] = queue = new KeyQueue();
                queue.Waiting.Enqueue(check);
                Serve(check.Key, queue);
            }
        }

        /// <summary>Also keeps the refusals that are on their way from being remembered.</summary>
        public void ForgetRefusals()
        {
            lock (gate)
            {
                refusals.Clear();
                lifts++;
            }
        }

        private bool TryRemembered(in Call call, out Verdict verdict)
        {
            verdict = default;
            var rule = checker.FindRule(call.RpcId);
            // A call with the caller's id may be a retry, which the store accepts again.
            if (rule == null || !string.IsNullOrEmpty(call.CallId)) return false;
            lock (gate) return TryRemembered(rule, new IntervalKey(rule, call), out verdict);
        }

        private bool TryRemembered(Rule rule, in IntervalKey key, out Verdict verdict)
        {
            verdict = default;
            var now = Deadline.Now;
            if (!refusals.TryGetValue(key, out var refusal) || now >= refusal.Until) return false;
            var ruling = new Ruling { Rule = rule };
            ruling.RefuseForRate(key, (refusal.RetryAt - now).Ticks);
            verdict = decider.Refuse(key.RpcId, ruling);
            return true;
        }

        private void Serve(IntervalKey key, KeyQueue queue)
        {
            while (queue.UnderWay < MaxUnderWayForKey && queue.Waiting.TryDequeue(out var check))
            {
                if (decider.HasEnded) check.Done(decider.RefuseAsEnded(key.RpcId));
                else if (check.Rule != null && !check.HasCallersId && TryRemembered(check.Rule, key, out var verdict)) check.Done(verdict);
                else Send(check, queue);
            }
            if (queue.UnderWay == 0) queues.Remove(key);
        }

        private void Send(PendingCheck check, KeyQueue queue)
        {
            var done = check.Done;
            var liftsBefore = lifts;
            check.Done = verdict =>
            {
                lock (gate)
                {
                    if (lifts == liftsBefore) Remember(check, verdict);
                    done(verdict);
                    queue.UnderWay--;
                    Serve(check.Key, queue);
                }
            };
            if (checker.TrySend(check, out var refused)) queue.UnderWay++;
            else done(refused);
        }

        private void Remember(PendingCheck check, in Verdict verdict)
        {
            if (verdict.Ruling.Reason != Reasons.RateLimited || check.Rule is not { Understood: true }) return;
            var now = Deadline.Now;
            if (refusals.Count >= MaxRemembered)
            {
                var expired = refusals.Where(refusal => now >= refusal.Value.Until).ToArray();
                foreach (var refusal in expired) refusals.Remove(refusal.Key);
                if (refusals.Count >= MaxRemembered) return;
            }
            // The store measured the wait after the call was sent, so counting from then never refuses too long.
            var retryAt = check.SentAt + verdict.Ruling.RetryAfter - TimeSpan.FromMilliseconds(1);
            var until = retryAt < now + RememberFor ? retryAt : now + RememberFor;
            refusals[check.Key] = (until, now + verdict.Ruling.RetryAfter);
        }

        private sealed class KeyQueue
        {
            public Queue<PendingCheck> Waiting { get; } = new Queue<PendingCheck>();

            public int UnderWay { get; set; }
        }
    }
}
