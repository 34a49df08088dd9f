using System;

namespace Shardwarden
{
    /// <summary>Judges calls in process where it can, and by a node where it must.</summary>
    internal sealed class Checker
    {
        // A verdict given in process waits here for its sender's earlier ones, or "take" could overtake "open".
        private readonly Turns<string> turns;
        private readonly Cluster cluster;
        private readonly Mirror mirror;
        private readonly TakeBacks takeBacks;
        private readonly CheckBatcher known, unknown;

        public Checker(Cluster cluster, Mirror mirror, Mailbox mailbox, Tally tally, TakeBacks takeBacks)
        {
            this.cluster = cluster;
            this.mirror = mirror;
            this.takeBacks = takeBacks;
            Tally = tally;
            turns = new Turns<string>(mailbox);
            // An unknown id makes the node catch up first, which must delay no other sender.
            known = new CheckBatcher(cluster, Finish);
            unknown = new CheckBatcher(cluster, Finish);
        }

        public Tally Tally { get; }

        public Rule? FindRule(int rpcId) => mirror.FindRule(rpcId);

        /// <summary>joined is the sender's local stay, if they have one.</summary>
        public bool TryCheck(in Call call, Decider? joined, out Verdict verdict)
        {
            if (joined != null) return joined.TryCheck(call, out verdict);
            var rule = mirror.FindRule(call.RpcId);
            var ruling = new Ruling { Rule = rule };
            var passes = Judge.Passes(rule, call, ref ruling);
            verdict = default;
            if (passes && (rule!.Interval > 0 || rule.NeedsNode)) return false;
            if (ruling.Reason == Reasons.Unregistered) return false; // it may have been registered a moment ago
            verdict = new Verdict(ruling);
            Tally.Add(call.RpcId, call.Sender.Identity, verdict);
            return true;
        }

        /// <summary>Calls done inside Pump.</summary>
        public void Check(in Call call, Decider? joined, Action<Verdict> done)
        {
            // The turn comes first: if there is no room for it, the call must not have opened an interval.
            var answer = turns.Take(call.Sender.Identity ?? "", done, call.RpcId);
            try
            {
                Ask(call, joined, answer);
            }
            catch (Exception error) // of the game's clock or list of kinds
            {
                answer(Unavailable(call.RpcId, call.Sender.Identity, "the call could not be read: " + error.Message));
            }
        }

        /// <summary>Refuses a call for a cause of the caller's, in its sender's turn.</summary>
        public void Refuse(in Call call, Refusal refusal, Action<Verdict>? done)
        {
            var verdict = new Verdict(Ruling.Worded(refusal.Reason, refusal.Message));
            turns.Take(call.Sender.Identity ?? "", done, call.RpcId)(verdict);
            Tally.Add(call.RpcId, call.Sender.Identity, verdict);
        }

        public PendingCheck Prepare(in Call call) => new PendingCheck(call, mirror.FindRule(call.RpcId), cluster);

        /// <summary>Has check.Done called later, on another thread. If there is no room, it returns false and the refusal.</summary>
        public bool TrySend(PendingCheck check, out Verdict refused)
        {
            var batcher = check.Rule == null ? unknown : known;
            var added = batcher.TryAdd(check);
            refused = added ? default : Unavailable(check.Key.RpcId, check.Sender, "no node judged the call: too many calls wait for one");
            return added;
        }

        private void Ask(in Call call, Decider? joined, Action<Verdict> answer)
        {
            if (TryCheck(call, joined, out var verdict))
            {
                answer(verdict);
                return;
            }
            var check = Prepare(call);
            check.Done = answer;
            if (joined != null) joined.StoreCalls.Ask(check);
            else if (!TrySend(check, out var refused)) answer(refused);
        }

        private void Finish(PendingCheck check, Verdict? answer)
        {
            var verdict = answer ?? Unavailable(check.Key.RpcId, check.Sender, "no node judged the call: " + check.Failure);
            // A caller who set the id can ask again, and must then find the interval that the call opened.
            if (verdict.Reason == Reasons.Unavailable && check.TriesInDoubt > 0 && !check.HasCallersId) takeBacks.Add(check);
            check.Done(verdict);
        }

        private Verdict Unavailable(int rpcId, string? sender, string message)
        {
            var ruling = Ruling.Worded(Reasons.Unavailable, message);
            ruling.Rule = mirror.FindRule(rpcId);
            var verdict = new Verdict(ruling);
            Tally.Add(rpcId, sender, verdict);
            return verdict;
        }
    }
}
