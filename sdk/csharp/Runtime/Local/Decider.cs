using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Gives the verdicts of one local stay, on any thread. The lock on the interval table also guards each change of phase, so
    /// no call is accepted after <see cref="End"/> has returned.
    /// </summary>
    internal sealed class Decider
    {
        private const int ArrivingRetryMs = 100;

        private readonly TaskCompletionSource<bool> ready = new(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly LocalStays stays;
        private readonly LocalStay stay;
        private readonly IntervalTable table;
        private readonly string identity;
        private readonly int identityHash;
        private volatile Phase phase;
        private StoreCalls? storeCalls;

        public Decider(LocalStays stays, LocalStay stay, IntervalTable table)
        {
            this.stays = stays;
            this.stay = stay;
            this.table = table;
            // A stay that failed to join may have an invalid identity, which would make a node refuse the whole report.
            identity = Texts.IsName(stay.Id.Identity) ? stay.Id.Identity : "";
            identityHash = identity.GetHashCode();
        }

        private enum Phase
        {
            Arriving, // waiting for the connect's reply
            Degraded, // deciding, but the store does not know of the stay
            Deciding,
            Ended,
        }

        public Task Ready => ready.Task;

        public bool HasEnded => phase == Phase.Ended;

        /// <summary>Created at the first call that needs the store.</summary>
        public StoreCalls StoreCalls
        {
            get
            {
                if (storeCalls == null) Interlocked.CompareExchange(ref storeCalls, new StoreCalls(this, stays.Checker, stays.Callbacks), null);
                return storeCalls;
            }
        }

        public bool TryCheck(in Call call, out Verdict verdict)
        {
            var rule = stays.Registry.FindRule(call.RpcId);
            var result = new RuleResult { Rule = rule };
            var seen = phase;
            if (PassesStateless(rule, call, seen, ref result))
            {
                if (rule!.NeedsNode)
                {
                    verdict = default;
                    return false;
                }
                if (rule.Interval > 0) seen = RunRateRule(rule, call, ref result);
            }
            verdict = new Verdict(result, degraded: seen == Phase.Degraded || stays.IsOutOfTouch);
            // Unknown ids share one line, since a player can make up any number of them.
            stays.Tally.Add(rule == null ? 0 : call.RpcId, identity, identityHash, verdict);
            return true;
        }

        public void Submit(in Call call, Action<Verdict> done)
        {
            if (!TryCheck(call, out var verdict)) StoreCalls.Submit(call, done);
            else if (storeCalls == null) stays.Callbacks.InvokeSafely(done, verdict, call.RpcId);
            else storeCalls.Answer(call.RpcId, verdict, done);
        }

        /// <summary>Counts a refusal of one of this stay's calls, and returns it as a verdict.</summary>
        public Verdict Refuse(int rpcId, in RuleResult result)
        {
            var verdict = new Verdict(result);
            stays.Tally.Add(rpcId, identity, identityHash, verdict);
            return verdict;
        }

        public Verdict RefuseAsEnded(int rpcId)
        {
            var result = default(RuleResult);
            RefuseAsEnded(ref result);
            return Refuse(rpcId, result);
        }

        /// <summary>Merges the intervals from a connect's reply, and starts deciding.</summary>
        public void Arrive(List<OpenInterval> intervals, bool degraded)
        {
            var now = stays.Clock.ReadSafely();
            lock (table)
            {
                if (phase == Phase.Ended) return;
                table.Merge(intervals, now, stays.Clock.Lag);
                phase = degraded ? Phase.Degraded : Phase.Deciding;
            }
            ready.TrySetResult(true);
        }

        /// <summary>Stops waiting for the connect's reply, and starts deciding with the intervals that the table has.</summary>
        public void GiveUpArriving()
        {
            Change(Phase.Arriving, Phase.Degraded);
            ready.TrySetResult(true);
        }

        public void Degrade() => Change(Phase.Deciding, Phase.Degraded);

        public void End()
        {
            lock (table) phase = Phase.Ended;
            ready.TrySetResult(true);
        }

        /// <summary>Drops the open intervals that the filter names.</summary>
        public void Lift(KeyFilter filter)
        {
            lock (table) table.Lift(filter);
            storeCalls?.ClearCache();
        }

        public List<OpenInterval> ListOpen()
        {
            var now = stays.Clock.ReadSafely();
            lock (table) return table.ListOpen(now);
        }

        public List<OpenInterval> BeginWrite()
        {
            var now = stays.Clock.ReadSafely();
            lock (table) return table.BeginWrite(now);
        }

        public void EndWrite()
        {
            lock (table) table.EndWrite();
        }

        public IntervalTable CopyTable()
        {
            lock (table) return table.Copy();
        }

        private static bool RefuseAsArriving(ref RuleResult result) => result.Refuse(Reasons.Arriving, measured: ArrivingRetryMs);

        private bool PassesStateless(Rule? rule, in Call call, Phase seen, ref RuleResult result)
        {
            if (seen == Phase.Ended) return RefuseAsEnded(ref result);
            var sender = call.Sender.Identity;
            if (sender != identity && !string.IsNullOrEmpty(sender)) return result.RefuseOtherSender(identity, sender);
            if (rule == null && stays.Registry.Revision < 0)
            {
                // Until the registry is loaded, an unknown id may well be registered.
                return seen == Phase.Arriving ? RefuseAsArriving(ref result) : result.Refuse(Reasons.Unavailable);
            }
            return StatelessRules.Passes(rule, call, ref result, senderIsValid: true);
        }

        /// <summary>Returns the phase in which the call was judged.</summary>
        private Phase RunRateRule(Rule rule, in Call call, ref RuleResult result)
        {
            var now = stays.Clock.Now;
            var accepted = false;
            Phase seen;
            lock (table)
            {
                seen = phase;
                if (seen == Phase.Ended) RefuseAsEnded(ref result);
                else if (seen == Phase.Arriving) RefuseAsArriving(ref result);
                else accepted = table.Try(rule, call, now, ref result);
            }
            if (accepted && rule.WrittenBehind) stays.Unwritten.Add(stay);
            return seen;
        }

        private bool RefuseAsEnded(ref RuleResult result) => result.Refuse(Reasons.NotHolder, identity, stays.Shard);

        private void Change(Phase from, Phase to)
        {
            lock (table)
            {
                if (phase == from) phase = to;
            }
        }
    }
}
