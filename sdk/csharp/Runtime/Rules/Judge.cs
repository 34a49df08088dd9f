using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>The stateless rules. The vectors in sdk/verdicts.json hold them to those of a node. They allocate nothing.</summary>
    internal static class Judge
    {
        public const int MaxKinds = 64;

        /// <summary>Runs the rules until one fails. With a rule that is not understood, every well-formed call passes.</summary>
        /// <param name="rule">Null for an id without a definition.</param>
        /// <param name="call">The call.</param>
        /// <param name="ruling">Gets the failure.</param>
        /// <param name="senderIsValid">Saves reading an identity that the caller has checked.</param>
        public static bool Passes(Rule? rule, in Call call, ref Ruling ruling, bool senderIsValid = false)
        {
            if (!IsWellFormed(call, ref ruling, senderIsValid)) return false;
            if (rule == null) return ruling.Refuse(Reasons.Unregistered, measured: call.RpcId);
            if (!rule.Understood) return true;
            var definition = rule.Definition;
            if (definition.Retired) return ruling.Refuse(Reasons.Retired);
            return HasDirection(rule, call, ref ruling) && HasParties(definition, call, ref ruling) && IsNear(definition, call, ref ruling);
        }

        private static bool IsWellFormed(in Call call, ref Ruling ruling, bool senderIsValid)
        {
            if (call.Side is not (Side.Server or Side.Client)) return ruling.Refuse(Reasons.InvalidCall, Ruling.BadSide, measured: (int)call.Side);
            if (call.Target.Kinds != null && !AreKinds(call.Target.Kinds, ref ruling)) return false;
            var sender = call.Sender.Identity;
            var player = call.Sender.Player.Identity;
            var owner = call.Target.Owner;
            return IsName("call_id", call.CallId, ref ruling)
                && IsName("method", call.Method, ref ruling)
                && (senderIsValid || IsName("sender.identity", sender, ref ruling))
                && (player == sender || IsName("sender.player.identity", player, ref ruling))
                && IsName("target.id", call.Target.Id, ref ruling)
                && (owner == sender || IsName("target.owner", owner, ref ruling));
        }

        // An array is read directly, which is faster than through its interface.
        private static bool AreKinds(IReadOnlyList<string> kinds, ref Ruling ruling)
        {
            var array = kinds as string[];
            var count = array?.Length ?? kinds.Count;
            if (count > MaxKinds) return ruling.Refuse(Reasons.InvalidCall, Ruling.TooManyKinds, measured: count);
            for (var i = 0; i < count; i++)
            {
                if (!IsName("an entry of target.kinds", array != null ? array[i] : kinds[i], ref ruling)) return false;
            }
            return true;
        }

        private static bool IsName(string field, string? value, ref Ruling ruling) =>
            value == null || Texts.IsName(value) || ruling.Refuse(Reasons.InvalidCall, field, value);

        private static bool HasDirection(Rule rule, in Call call, ref Ruling ruling)
        {
            var onServer = call.Side == Side.Server;
            var hasSender = !string.IsNullOrEmpty(call.Sender.Identity);
            if (rule.FromClient != onServer || rule.BetweenServers) return ruling.Refuse(Reasons.WrongSide, seen: onServer ? "server" : "client");
            if (rule.FromClient && !call.Singleplayer && !hasSender) return ruling.Refuse(Reasons.SenderMissing);
            if (!rule.FromClient && hasSender) return ruling.Refuse(Reasons.SenderUnexpected, seen: call.Sender.Identity);
            return true;
        }

        private static bool HasParties(Definition definition, in Call call, ref Ruling ruling)
        {
            var sender = call.Sender.Identity ?? "";
            var player = call.Sender.Player.Identity ?? "";
            var owner = call.Target.Owner ?? "";
            var kinds = call.Target.Kinds;
            if (!string.IsNullOrEmpty(definition.TargetType) && !HasKind(kinds, definition.TargetType))
            {
                return ruling.Refuse(Reasons.WrongTargetType, seen: kinds?.Count > 0 ? kinds[0] : null);
            }
            if (definition.RequireAuthenticatedSender && !call.Singleplayer && player != sender)
            {
                return ruling.Refuse(Reasons.NotAuthenticated, sender, player);
            }
            if (definition.RequireAliveSender && !call.Sender.Player.Alive) return ruling.Refuse(Reasons.NotAlive);
            var actor = call.Singleplayer ? player : sender; // in singleplayer no transport names a sender
            if (definition.RequireTargetOwnership && (owner.Length == 0 || owner != actor)) return ruling.Refuse(Reasons.NotOwner, actor, owner);
            return true;
        }

        private static bool IsNear(Definition definition, in Call call, ref Ruling ruling)
        {
            if (definition.MaxDistance <= 0) return true;
            if (!call.Sender.Player.Position.Usable) return ruling.Refuse(Reasons.PositionUnknown, "sender.player.position");
            if (!call.Target.Position.Usable) return ruling.Refuse(Reasons.PositionUnknown, "target.position");
            var distance = call.Sender.Player.Position.DistanceTo(call.Target.Position);
            return distance <= definition.MaxDistance || ruling.Refuse(Reasons.TooFar, measured: distance);
        }

        private static bool HasKind(IReadOnlyList<string>? kinds, string wanted)
        {
            var array = kinds as string[];
            var count = array?.Length ?? kinds?.Count;
            for (var i = 0; i < count; i++)
            {
                var kind = (array != null ? array[i] : kinds![i]) ?? "";
                if (kind == wanted || Texts.EqualFold(kind, wanted)) return true;
            }
            return false;
        }
    }
}
