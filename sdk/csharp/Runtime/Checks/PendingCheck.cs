using System;

namespace Shardwarden
{
    /// <summary>A call that waits for a node's verdict. Every try sends the same call id, so none refuses another.</summary>
    internal sealed class PendingCheck
    {
        public PendingCheck(in Call call, Rule? rule, Cluster cluster)
        {
            Rule = rule;
            Sender = call.Sender.Identity ?? "";
            Target = call.Target.Id ?? "";
            Key = rule == null ? new IntervalKey(call.RpcId, Target, call.Method ?? "", false) : new IntervalKey(rule, call);
            HasCallersId = !string.IsNullOrEmpty(call.CallId);
            CallId = HasCallersId ? call.CallId! : cluster.NewId();
            Json = call.ToJson(CallId).ToString();
            Deadline = cluster.NewDeadline();
        }

        /// <summary>Null if the copy of the registry lacks the id.</summary>
        public Rule? Rule { get; }

        public string Sender { get; }

        public string Target { get; }

        public IntervalKey Key { get; }

        public string CallId { get; }

        public bool HasCallersId { get; }

        public string Json { get; }

        public TimeSpan MadeAt { get; } = Deadline.Now;

        public Deadline Deadline { get; }

        /// <summary>Gets the verdict, on any thread.</summary>
        public Action<Verdict> Done { get; set; } = null!;

        /// <summary>When the last request that had it left, and that request's number.</summary>
        public TimeSpan SentAt { get; set; }

        public long Request { get; set; }

        /// <summary>The tries that may have opened the interval without the client hearing of it.</summary>
        public int TriesInDoubt { get; set; }

        /// <summary>Why there is no verdict yet.</summary>
        public string Failure { get; set; } = "the call timed out behind others";
    }
}
