using System;

namespace Shardwarden
{
    /// <summary>Whether a call is accepted, and if not, why. The default value is not accepted.</summary>
    public readonly struct Verdict
    {
        internal readonly RuleResult Result;

        /// <summary>Accepts the call if the result has no refusal, or one that shadow mode waives.</summary>
        internal Verdict(in RuleResult result, bool degraded = false)
        {
            Result = result;
            Accepted = result.Reason == null || (result.Rule != null && result.Rule.Waives(result.Reason));
            Degraded = degraded && Accepted;
        }

        private Verdict(Json json)
        {
            Accepted = json["accepted"].Bool;
            Degraded = json["degraded"].Bool;
            var refusal = Accepted ? json["shadow"] : json;
            var isPlain = Accepted && refusal["reason"].IsZero;
            Result = isPlain ? default : RuleResult.WithMessage(refusal["reason"].Text, refusal["message"].Text, refusal["retry_after_ms"].Int);
        }

        /// <summary>Whether the game may act on the call.</summary>
        public bool Accepted { get; }

        /// <summary>One of <see cref="Reasons"/>; null if the call is accepted. Reading it allocates nothing.</summary>
        public string? Reason => Accepted ? null : Result.Reason;

        /// <summary>For rate_limited and arriving, how long to wait before trying again. Reading it allocates nothing.</summary>
        public TimeSpan RetryAfter => Accepted ? TimeSpan.Zero : Result.RetryAfter;

        /// <summary>Why the call was refused, or null if it is accepted. Each read allocates, because it builds the message.</summary>
        public Refusal? Refusal => Accepted ? null : Result.ToRefusal();

        /// <summary>
        /// The refusal that <see cref="Definition.Shadow"/> waived, or null. Each read allocates, because it builds the
        /// message.
        /// </summary>
        public Refusal? Shadow => Accepted ? Result.ToRefusal() : null;

        /// <summary>
        /// The call was accepted, but the rate rule could not be fully enforced: this shard cannot reach the cluster, another
        /// shard decides the player's intervals, or the store failed and the node runs with --on-store-failure=allow.
        /// </summary>
        public bool Degraded { get; }

        /// <summary>"accepted", or the reason and the message.</summary>
        public override string ToString() =>
            Refusal?.ToString() ?? (!Accepted ? "not judged" : Shadow == null ? "accepted" : "accepted in shadow; would be " + Shadow);

        internal static Verdict FromJson(Json json) => new Verdict(json);
    }

    /// <summary>The first rule that a call or a message failed.</summary>
    public sealed class Refusal
    {
        internal Refusal(string reason, string message, TimeSpan retryAfter = default)
        {
            Reason = reason;
            Message = message;
            RetryAfter = retryAfter;
        }

        /// <summary>One of <see cref="Reasons"/>, or a reason from a later version of the cluster.</summary>
        public string Reason { get; }

        /// <summary>An explanation for people to read, with the measured value and the limit.</summary>
        public string Message { get; }

        /// <summary>With <see cref="Reasons.RateLimited"/>, the time until a call would be accepted.</summary>
        public TimeSpan RetryAfter { get; }

        /// <summary>The reason and the message.</summary>
        public override string ToString() => Reason + ": " + Message;

        internal static Refusal FromJson(Json json) =>
            new Refusal(json["reason"].Text, json["message"].Text, TimeSpan.FromMilliseconds(json["retry_after_ms"].Int));
    }

#pragma warning disable CS1591 // the constants need no comments of their own

    /// <summary>Why a call or a message is refused, in the order in which the rules run.</summary>
    public static class Reasons
    {
        public const string InvalidCall = "invalid_call";
        public const string Unregistered = "unregistered";
        public const string Retired = "retired";
        public const string WrongSide = "wrong_side";
        public const string SenderMissing = "sender_missing";
        public const string SenderUnexpected = "sender_unexpected";
        public const string WrongTargetType = "wrong_target_type";
        public const string NotAuthenticated = "not_authenticated";
        public const string NotAlive = "not_alive";
        public const string NotOwner = "not_owner";
        public const string PositionUnknown = "position_unknown";
        public const string TooFar = "too_far";
        public const string RateLimited = "rate_limited";
        public const string TooManyIntervals = "too_many_intervals";
        public const string Unavailable = "unavailable";
        public const string Arriving = "arriving";
        public const string NotHolder = "not_holder";
        public const string InvalidMessage = "invalid_message";
        public const string WrongDirection = "wrong_direction";
        public const string Full = "full";
    }
}
