using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>The result of sending one message.</summary>
    public sealed class SendResult
    {
        internal SendResult(Refusal? refusal, IReadOnlyList<TargetOutcome>? targets = null, string id = "")
        {
            Refusal = refusal;
            Targets = targets ?? Array.Empty<TargetOutcome>();
            Id = id;
        }

        /// <summary>Whether the message was sent. <see cref="Targets"/> has the outcome for each target.</summary>
        public bool Accepted => Refusal == null;

        /// <summary>
        /// Why the message was not sent, or null. With <see cref="Reasons.Unavailable"/>, no node answered, so it may have been
        /// sent after all.
        /// </summary>
        public Refusal? Refusal { get; }

        /// <summary>The outcome for each target. Those on this shard, which were delivered to in process, come first.</summary>
        public IReadOnlyList<TargetOutcome> Targets { get; }

        internal string Id { get; }
    }

    /// <summary>The outcome of a message for one player or shard.</summary>
    public readonly struct TargetOutcome
    {
        internal TargetOutcome(string identity, string shard, string outcome)
        {
            Identity = identity;
            Shard = shard;
            Outcome = outcome;
        }

        /// <summary>The player, or empty if the target is a shard.</summary>
        public string Identity { get; }

        /// <summary>The target shard or, for a player, the shard that the message was routed to.</summary>
        public string Shard { get; }

        /// <summary>queued, held, offline or full; see <see cref="Outcomes"/>.</summary>
        public string Outcome { get; }

        internal static TargetOutcome FromJson(Json json) => new TargetOutcome(json["identity"].Text, json["shard"].Text, json["outcome"].Text);
    }
}
