using System;

namespace Shardwarden
{
    /// <summary>The answer to one call. The default accepts nothing.</summary>
    public readonly struct Verdict
    {
        internal static readonly Verdict Passed = new Verdict(true, null, null);

        internal Verdict(bool accepted, Refusal? refusal, Refusal? shadow, bool degraded = false) =>
            (Accepted, Refusal, Shadow, Degraded) = (accepted, refusal, shadow, degraded);

        /// <summary>The call may go on.</summary>
        public bool Accepted { get; }

        /// <summary>Why it may not; null if it is accepted.</summary>
        public Refusal? Refusal { get; }

        /// <summary>Set if the call was accepted only because its definition has shadow.</summary>
        public Refusal? Shadow { get; }

        /// <summary>Accepted without the rate rule, by a node with --on-store-failure=allow.</summary>
        public bool Degraded { get; }

        /// <summary>"accepted", or the reason and the message.</summary>
        public override string ToString() =>
            Refusal?.ToString() ?? (!Accepted ? "not judged" : Shadow == null ? "accepted" : "accepted in shadow; would be " + Shadow);

        internal static Verdict Refused(Refusal refusal) => new Verdict(false, refusal, null);

        internal static Verdict FromJson(Json json) => json["accepted"].Bool
            ? new Verdict(true, null, json["shadow"]["reason"].IsZero ? null : Refusal.FromJson(json["shadow"]), json["degraded"].Bool)
            : Refused(Refusal.FromJson(json));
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
        public const string InvalidMessage = "invalid_message";
        public const string WrongDirection = "wrong_direction";
        public const string Full = "full";
    }
}
