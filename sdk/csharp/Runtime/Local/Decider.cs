using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Gives the verdicts of one local stay. The lock on the table also guards each change of phase,
    /// so no call is accepted after <see cref="End"/> has returned.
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
            // The identity of a stay that failed to join may be one that no report can hold.
            identity = Texts.IsName(stay.Id.Identity) ? stay.Id.Identity : "";
            identityHash = identity.GetHashCode();
        }

        private enum Phase
        {
            Arriving,
            Degraded, // deciding, but the store does not know of the stay
            Deciding,
            Ended,
        }

        public Task Ready => ready.Task;

        public bool HasEnded => phase == Phase.Ended;

        /// <summary>Made at the first call that needs the store.</summary>
        public StoreCalls StoreCalls
        {
            get
            {
                if (storeCalls == null) Interlocked.CompareExchange(ref storeCalls, new StoreCalls(this, stays.Checker, stays.Mailbox), null);
                return storeCalls;
            }
        }

        public bool TryCheck(in Call call, out Verdict verdict)
        {
            var rule = stays.Mirror.FindRule(call.RpcId);
            var ruling = new Ruling { Rule = rule };
            var seen = phase;
            if (PassesStateless(rule, call, seen, ref ruling))
            {
                if (rule!.NeedsNode)
                {
                    verdict = default;
                    return false;
                }
                if (rule.Interval > 0) seen = RunRateRule(rule, call, ref ruling);
            }
            verdict = new Verdict(ruling, degraded: seen == Phase.Degraded || stays.IsOutOfTouch);
            // Unknown ids share one line, since a player can make up any number of them.
            stays.Tally.Add(rule == null ? 0 : call.RpcId, identity, identityHash, verdict);
            return true;
        }

        public void Submit(in Call call, Action<Verdict> done)
        {
            if (!TryCheck(call, out var verdict)) StoreCalls.Submit(call, done);
            else if (storeCalls == null) stays.Mailbox.Guard(done, verdict, call.RpcId);
            else storeCalls.Answer(call.RpcId, verdict, done);
        }

        /// <summary>Turns a refusal of this stay into its verdict, and counts it.</summary>
        public Verdict Refuse(int rpcId, in Ruling ruling)
        {
            var verdict = new Verdict(ruling);
            stays.Tally.Add(rpcId, identity, identityHash, verdict);
            return verdict;
        }

        public Verdict RefuseAsEnded(int rpcId)
        {
            var ruling = default(Ruling);
            RefuseAsEnded(ref ruling);
            return Refuse(rpcId, ruling);
        }

        /// <summary>Merges the intervals of a connect's reply, and decides from now on.</summary>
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

        /// <summary>Stops waiting for the connect's reply, and decides with what the table has.</summary>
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

        /// <summary>0 stands for every RPC, and "" for every target.</summary>
        public void Lift(int rpcId, string target)
        {
            lock (table) table.Lift(rpcId, target);
            storeCalls?.ForgetRefusals();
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

        private static bool RefuseAsArriving(ref Ruling ruling) => ruling.Refuse(Reasons.Arriving, measured: ArrivingRetryMs);

        private bool PassesStateless(Rule? rule, in Call call, Phase seen, ref Ruling ruling)
        {
            if (seen == Phase.Ended) return RefuseAsEnded(ref ruling);
            var sender = call.Sender.Identity;
            if (sender != identity && !string.IsNullOrEmpty(sender)) return ruling.RefuseOtherSender(identity, sender);
            if (rule == null && stays.Mirror.Revision < 0)
            {
                // Without a copy, no id can be called unregistered.
                return seen == Phase.Arriving ? RefuseAsArriving(ref ruling) : ruling.Refuse(Reasons.Unavailable);
            }
            return Judge.Passes(rule, call, ref ruling, senderIsValid: true);
        }

        /// <summary>Returns the phase in which the call was judged.</summary>
        private Phase RunRateRule(Rule rule, in Call call, ref Ruling ruling)
        {
            var now = stays.Clock.Now;
            var accepted = false;
            Phase seen;
            lock (table)
            {
                seen = phase;
                if (seen == Phase.Ended) RefuseAsEnded(ref ruling);
                else if (seen == Phase.Arriving) RefuseAsArriving(ref ruling);
                else accepted = table.Try(rule, call, now, ref ruling);
            }
            if (accepted && rule.WrittenBehind) stays.Unwritten.Add(stay);
            return seen;
        }

        private bool RefuseAsEnded(ref Ruling ruling) => ruling.Refuse(Reasons.NotHolder, identity, stays.Shard);

        private void Change(Phase from, Phase to)
        {
            lock (table)
            {
                if (phase == from) phase = to;
            }
        }
    }
}
