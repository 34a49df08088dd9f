using System;
using System.Text;
using static System.FormattableString;

namespace Shardwarden
{
    /// <summary>
    /// The result of running the rules on one call: the reason for a refusal, and the facts behind it. The message, worded as a
    /// node's, is built only when it is read, so refusing allocates nothing. The default value means no refusal.
    /// </summary>
    internal struct RuleResult
    {
        /// <summary>The subjects of invalid_call whose problem is not a malformed string.</summary>
        public const string BadSide = "side";
        public const string TooManyKinds = "target.kinds";

        public string? Reason;

        /// <summary>Null for an id without a definition.</summary>
        public Rule? Rule;

        private string? subject; // the field or party that the rule looked at
        private string? seen; // what it found there
        private double measured; // a distance, a count, an id, or milliseconds to wait
        private Form form;

        private enum Form : byte
        {
            Facts,
            WithMessage, // seen is the whole message
            OtherSender,
        }

        public readonly TimeSpan RetryAfter
        {
            get
            {
                var waits = form == Form.WithMessage || Reason is Reasons.RateLimited or Reasons.Arriving;
                return waits ? TimeSpan.FromTicks((long)measured * TimeSpan.TicksPerMillisecond) : TimeSpan.Zero;
            }
        }

        public readonly string Message => form switch
        {
            Form.WithMessage => seen ?? "",
            Form.OtherSender => $"sender.identity is {Texts.Quote(seen)}, but the call was given to the player {Texts.Quote(subject)}",
            _ => Explain(),
        };

        /// <summary>Creates a refusal with a ready-made message.</summary>
        public static RuleResult WithMessage(string reason, string message, int retryAfterMs = 0) =>
            new RuleResult { Reason = reason, seen = message, measured = retryAfterMs, form = Form.WithMessage };

        /// <summary>Records a refusal. It always returns false, so that a rule can return its result.</summary>
        public bool Refuse(string reason, string? subject = null, string? seen = null, double measured = 0)
        {
            Reason = reason;
            this.subject = subject;
            this.seen = seen;
            this.measured = measured;
            return false;
        }

        public bool RefuseOtherSender(string player, string sender)
        {
            form = Form.OtherSender;
            return Refuse(Reasons.InvalidCall, player, sender);
        }

        /// <summary>Rounds the wait up, so that a caller who waits that long is not refused again.</summary>
        public void RefuseForRate(in IntervalKey key, long waitTicks)
        {
            var waitMs = Math.Min(OpenInterval.RoundUpToMs(waitTicks), int.MaxValue);
            Refuse(Reasons.RateLimited, key.Method, key.Target, waitMs);
        }

        public readonly Refusal? ToRefusal() => Reason == null ? null : new Refusal(Reason, Message, RetryAfter);

        private static string Quoted(string? text) => string.IsNullOrEmpty(text) ? "absent" : Texts.Quote(text);

        private readonly string Explain() => Reason switch
        {
            Reasons.InvalidCall => ExplainInvalid(),
            Reasons.Unregistered => Invariant($"id {(int)measured} has no definition"),
            Reasons.NotHolder => $"the stay of {Texts.Quote(subject)} on shard {Texts.Quote(seen)} has ended",
            _ when Rule == null => "the client has no copy of the registry yet",
            _ => Explain(Rule.Definition, Rule.Definition.FullName),
        };

        private readonly string Explain(Definition definition, string name) => Reason switch
        {
            Reasons.Retired => name + " is retired",
            Reasons.WrongSide => $"{name} is {definition.Direction}, but was received on side {seen}",
            Reasons.SenderMissing => name + " needs a sender identity in multiplayer, and has none",
            Reasons.SenderUnexpected => $"{name} is {definition.Direction}, but has sender {Texts.Quote(seen)}",
            Reasons.WrongTargetType => $"{name} needs a target of type {Texts.Quote(definition.TargetType)}; the target's type is {Quoted(seen)}",
            Reasons.NotAuthenticated => $"{name} needs the player of sender {Texts.Quote(subject)}; the player is {Quoted(seen)}",
            Reasons.NotAlive => name + " needs a living sender, and sender.player.alive is not true",
            Reasons.NotOwner => $"{name} needs a target owned by the sender ({Quoted(subject)}); the owner is {Quoted(seen)}",
            Reasons.PositionUnknown => $"{name} has max_distance {Texts.Number(definition.MaxDistance)}, but {subject} is absent or not finite",
            Reasons.TooFar => $"{name}: distance {Texts.Number(measured)} is above max_distance {Texts.Number(definition.MaxDistance)}",
            Reasons.Arriving => name + " has an interval, and the sender's intervals have not reached this shard yet",
            Reasons.RateLimited => ExplainRate(Rule!),
            Reasons.TooManyIntervals => Invariant($"{name}: the sender has {IntervalTable.MaxOpen} open intervals, which is the limit"),
            _ => "",
        };

        private readonly string ExplainInvalid() => subject switch
        {
            BadSide => Invariant($"side must be server or client, not \"{(int)measured}\""),
            TooManyKinds => Invariant($"target.kinds has {(int)measured} entries; the limit is {StatelessRules.MaxKinds}"),
            _ => Texts.Validate(subject!, seen) ?? "",
        };

        /// <summary>Names every part of the key but the identity.</summary>
        private readonly string ExplainRate(Rule rule)
        {
            var definition = rule.Definition;
            var message = new StringBuilder(definition.FullName);
            message.Append(Invariant($": {(long)measured} ms of min_interval_ms {definition.MinIntervalMs} are left for "));
            if (!string.IsNullOrEmpty(subject)) message.Append($"method {Texts.Quote(subject)} and ");
            message.Append(rule.AnyTarget ? "any target" : "target " + Texts.Quote(seen));
            if (rule.PerShard) message.Append(" on shard " + Texts.Quote(rule.Shard));
            if (definition.Burst > 1) message.Append(Invariant($"; the burst of {definition.Burst} is used up"));
            return message.ToString();
        }
    }
}
