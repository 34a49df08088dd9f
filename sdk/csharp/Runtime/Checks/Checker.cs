using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>Judges calls in process where it can, and by a node where it must.</summary>
    internal sealed class Checker
    {
        // A verdict given in process waits here for its sender's earlier ones, or "take" could overtake "open".
        private readonly Dictionary<string, Queue<Turn>> turnsOf = new Dictionary<string, Queue<Turn>>();
        private readonly Cluster cluster;
        private readonly Mirror mirror;
        private readonly Mailbox mailbox;
        private readonly Tally tally;
        private readonly CheckBatcher known, unknown;

        public Checker(Cluster cluster, Mirror mirror, Mailbox mailbox, Tally tally)
        {
            (this.cluster, this.mirror, this.mailbox, this.tally) = (cluster, mirror, mailbox, tally);
            // An unknown id makes the node catch up first, which must delay no other sender.
            (known, unknown) = (new CheckBatcher(cluster), new CheckBatcher(cluster));
        }

        public bool TryCheck(in Call call, out Verdict verdict)
        {
            var definition = mirror.Find(call.RpcId);
            var failure = Judge.FirstFailure(definition, call);
            verdict = default;
            // An id that the copy lacks may have been registered a moment ago.
            if (failure == null ? definition!.MinIntervalMs > 0 : failure.Reason == Reasons.Unregistered) return false;
            verdict = failure == null ? Verdict.Passed : Judge.VerdictOn(definition, failure);
            tally.Add(call.RpcId, call.Sender.Identity, verdict);
            return true;
        }

        /// <summary>Calls done inside Pump.</summary>
        public void Check(in Call call, Action<Verdict> done)
        {
            var (sender, rpcId) = (call.Sender.Identity ?? "", call.RpcId);
            var wire = TryCheck(call, out var verdict) ? null : call.ToJson(string.IsNullOrEmpty(call.CallId) ? cluster.NewId() : call.CallId).ToString();
            var turn = TakeTurn(sender);
            if (wire == null) Finish(verdict, null);
            else (mirror.Find(rpcId) == null ? unknown : known).Ask(wire, Finish);

            void Finish(Verdict answer, string? failure)
            {
                if (failure != null)
                {
                    answer = Judge.VerdictOn(mirror.Find(rpcId), new Refusal(Reasons.Unavailable, "no node judged the call: " + failure));
                    tally.Add(rpcId, sender, answer);
                }
                Release(sender, turn, () => mailbox.Guard(done, answer, rpcId));
            }
        }

        /// <summary>Refuses a call for a cause of the caller's, in its sender's turn.</summary>
        public void Refuse(in Call call, Refusal refusal, Action<Verdict>? done)
        {
            var (sender, rpcId, verdict) = (call.Sender.Identity ?? "", call.RpcId, Verdict.Refused(refusal));
            Release(sender, TakeTurn(sender), () => mailbox.Guard(done, verdict, rpcId));
            tally.Add(rpcId, sender, verdict);
        }

        private Turn TakeTurn(string sender)
        {
            mailbox.Promise();
            var turn = new Turn();
            lock (turnsOf)
            {
                if (!turnsOf.TryGetValue(sender, out var turns)) turnsOf[sender] = turns = new Queue<Turn>();
                turns.Enqueue(turn);
            }
            return turn;
        }

        private void Release(string sender, Turn turn, Action callback)
        {
            lock (turnsOf)
            {
                turn.Callback = callback;
                var turns = turnsOf[sender];
                while (turns.Count > 0 && turns.Peek().Callback != null) mailbox.Post(turns.Dequeue().Callback!);
                if (turns.Count == 0) turnsOf.Remove(sender);
            }
        }

        private sealed class Turn
        {
            public Action? Callback { get; set; }
        }
    }
}
