using System;

namespace Shardwarden
{
    /// <summary>
    /// A call that waits for a node's verdict. Every attempt sends the same call id, so a retry is not rate-limited by the
    /// first attempt.
    /// </summary>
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

        /// <summary>When the call was last sent.</summary>
        public TimeSpan SentAt { get; set; }

        /// <summary>The number of the request that last carried the call, or 0 if it has not been sent.</summary>
        public long Request { get; set; }

        /// <summary>How many attempts may have opened the interval without the client getting the verdict.</summary>
        public int TriesInDoubt { get; set; }

        /// <summary>Why there is no verdict yet.</summary>
        public string Failure { get; set; } = "the call timed out behind others";
    }
}
