using System;

namespace Shardwarden
{
    /// <summary>Gives verdicts: in process where it can, and otherwise by asking a node.</summary>
    internal sealed class Checker
    {
        // A verdict given in process waits here for the sender's earlier ones. Otherwise "take item" could overtake "open crate".
        private readonly OrderedCallbacks<string> ordered;
        private readonly Cluster cluster;
        private readonly RegistryCopy registry;
        private readonly TakeBacks takeBacks;
        private readonly CheckBatcher known, unknown;

        public Checker(Cluster cluster, RegistryCopy registry, CallbackQueue callbacks, Tally tally, TakeBacks takeBacks)
        {
            this.cluster = cluster;
            this.registry = registry;
            this.takeBacks = takeBacks;
            Tally = tally;
            ordered = new OrderedCallbacks<string>(callbacks);
            // A node catches up with the leader before it answers for an unknown id. A separate batcher keeps that from delaying other calls.
            known = new CheckBatcher(cluster, Finish);
            unknown = new CheckBatcher(cluster, Finish);
        }

        public Tally Tally { get; }

        public Rule? FindRule(int rpcId) => registry.FindRule(rpcId);

        /// <summary>Returns false if the call needs a node. joined belongs to the sender's local stay, if they have one.</summary>
        public bool TryCheck(in Call call, Decider? joined, out Verdict verdict)
        {
            if (joined != null) return joined.TryCheck(call, out verdict);
            var rule = registry.FindRule(call.RpcId);
            var result = new RuleResult { Rule = rule };
            var passes = StatelessRules.Passes(rule, call, ref result);
            verdict = default;
            if (passes && (rule!.Interval > 0 || rule.NeedsNode)) return false;
            if (result.Reason == Reasons.Unregistered) return false; // it may have been registered a moment ago
            verdict = new Verdict(result);
            Tally.Add(call.RpcId, call.Sender.Identity, verdict);
            return true;
        }

        /// <summary>Calls done inside Pump.</summary>
        public void Check(in Call call, Decider? joined, Action<Verdict> done)
        {
            // Reserve first: if that throws, the call must not have opened an interval.
            var answer = ordered.Reserve(call.Sender.Identity ?? "", done, call.RpcId);
            try
            {
                Decide(call, joined, answer);
            }
            catch (Exception error) // from the game's clock, or its list of target kinds
            {
                answer(Unavailable(call.RpcId, call.Sender.Identity, "the call could not be read: " + error.Message));
            }
        }

        /// <summary>Refuses a call for the given reason. The verdict is delivered after the sender's earlier ones.</summary>
        public void Refuse(in Call call, Refusal refusal, Action<Verdict>? done)
        {
            var verdict = new Verdict(RuleResult.WithMessage(refusal.Reason, refusal.Message));
            var answer = ordered.Reserve(call.Sender.Identity ?? "", done, call.RpcId);
            answer(verdict);
            Tally.Add(call.RpcId, call.Sender.Identity, verdict);
        }

        public PendingCheck Prepare(in Call call) => new PendingCheck(call, registry.FindRule(call.RpcId), cluster);

        /// <summary>
        /// Queues the check, whose Done is called later on another thread. If the queue is full, returns false and the refusal.
        /// </summary>
        public bool TrySend(PendingCheck check, out Verdict refused)
        {
            var batcher = check.Rule == null ? unknown : known;
            var added = batcher.TryAdd(check);
            refused = added ? default : Unavailable(check.Key.RpcId, check.Sender, "no node judged the call: too many calls wait for one");
            return added;
        }

        private void Decide(in Call call, Decider? joined, Action<Verdict> answer)
        {
            if (TryCheck(call, joined, out var verdict))
            {
                answer(verdict);
                return;
            }
            var check = Prepare(call);
            check.Done = answer;
            if (joined != null) joined.StoreCalls.Enqueue(check);
            else if (!TrySend(check, out var refused)) answer(refused);
        }

        private void Finish(PendingCheck check, Verdict? answer)
        {
            var verdict = answer ?? Unavailable(check.Key.RpcId, check.Sender, "no node judged the call: " + check.Failure);
            // No take-back if the caller set the call id: they may retry with it, and must then find the interval that the call opened.
            if (verdict.Reason == Reasons.Unavailable && check.TriesInDoubt > 0 && !check.HasCallersId) takeBacks.Add(check);
            check.Done(verdict);
        }

        private Verdict Unavailable(int rpcId, string? sender, string message)
        {
            var result = RuleResult.WithMessage(Reasons.Unavailable, message);
            result.Rule = registry.FindRule(rpcId);
            var verdict = new Verdict(result);
            Tally.Add(rpcId, sender, verdict);
            return verdict;
        }
    }
}
