using System;

namespace Shardwarden
{
    /// <summary>The answer to one call. The default accepts nothing.</summary>
    public readonly struct Verdict
    {
        internal readonly Ruling Ruling;

        /// <summary>Accepts the call if the ruling has no refusal, or one that shadow waives.</summary>
        internal Verdict(in Ruling ruling, bool degraded = false)
        {
            Ruling = ruling;
            Accepted = ruling.Reason == null || (ruling.Rule != null && ruling.Rule.Waives(ruling.Reason));
            Degraded = degraded && Accepted;
        }

        private Verdict(Json json)
        {
            Accepted = json["accepted"].Bool;
            Degraded = json["degraded"].Bool;
            var refusal = Accepted ? json["shadow"] : json;
            var isPlain = Accepted && refusal["reason"].IsZero;
            Ruling = isPlain ? default : Ruling.Worded(refusal["reason"].Text, refusal["message"].Text, refusal["retry_after_ms"].Int);
        }

        /// <summary>The call may go on.</summary>
        public bool Accepted { get; }

        /// <summary>One of <see cref="Reasons"/>; null if the call is accepted. Reading it allocates nothing.</summary>
        public string? Reason => Accepted ? null : Ruling.Reason;

        /// <summary>With rate_limited or arriving, when to try again. Reading it allocates nothing.</summary>
        public TimeSpan RetryAfter => Accepted ? TimeSpan.Zero : Ruling.RetryAfter;

        /// <summary>Why the call may not go on; null if it is accepted. Each read builds the message.</summary>
        public Refusal? Refusal => Accepted ? null : Ruling.ToRefusal();

        /// <summary>Set if the call was accepted only because its definition has shadow. Each read builds the message.</summary>
        public Refusal? Shadow => Accepted ? Ruling.ToRefusal() : null;

        /// <summary>
        /// Accepted without the full rate rule: this shard is out of touch with the cluster, another shard decides
        /// the player's intervals, or the store failed under a node with --on-store-failure=allow.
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
        internal Refusal(string reason, string message, TimeSpan retryAfter = default) =>
            (Reason, Message, RetryAfter) = (reason, message, retryAfter);

        /// <summary>One of <see cref="Reasons"/>, or one that a later node gives.</summary>
        public string Reason { get; }

        /// <summary>For people: the measured value beside the limit.</summary>
        public string Message { get; }

        /// <summary>With <see cref="Reasons.RateLimited"/>, the time until a call would be accepted.</summary>
        public TimeSpan RetryAfter { get; }

        /// <summary>The reason and the message.</summary>
        public override string ToString() => Reason + ": " + Message;

        internal static Refusal FromJson(Json json) =>
            new Refusal(json["reason"].Text, json["message"].Text, TimeSpan.FromMilliseconds(json["retry_after_ms"].Int));
    }

#pragma warning disable CS1591 // each is its own explanation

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
