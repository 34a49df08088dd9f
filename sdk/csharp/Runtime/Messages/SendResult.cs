using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>What became of one message.</summary>
    public sealed class SendResult
    {
        internal SendResult(Refusal? refusal, IReadOnlyList<TargetOutcome>? targets = null, string id = "") =>
            (Refusal, Targets, Id) = (refusal, targets ?? Array.Empty<TargetOutcome>(), id);

        /// <summary>It was sent. <see cref="Targets"/> says how far it got.</summary>
        public bool Accepted => Refusal == null;

        /// <summary>Why it was not. With the reason unavailable, no node answered, and it may yet have been sent.</summary>
        public Refusal? Refusal { get; }

        /// <summary>The targets on this shard, which were served in process, and then the others.</summary>
        public IReadOnlyList<TargetOutcome> Targets { get; }

        internal string Id { get; }
    }

    /// <summary>What became of a message for one player or shard.</summary>
    public readonly struct TargetOutcome
    {
        internal TargetOutcome(string identity, string shard, string outcome) => (Identity, Shard, Outcome) = (identity, shard, outcome);

        /// <summary>Empty if the target is a shard.</summary>
        public string Identity { get; }

        /// <summary>The target, or the shard that was asked to take the message for it.</summary>
        public string Shard { get; }

        /// <summary>queued, held, offline or full; see <see cref="Outcomes"/>.</summary>
        public string Outcome { get; }

        internal static TargetOutcome FromJson(Json json) => new TargetOutcome(json["identity"].Text, json["shard"].Text, json["outcome"].Text);
    }
}
