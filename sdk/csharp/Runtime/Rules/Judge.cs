using static System.FormattableString;

namespace Shardwarden
{
    /// <summary>The stateless rules. The vectors in sdk/verdicts.json hold them to those of a node.</summary>
    internal static class Judge
    {
        private const int MaxKinds = 64;

        /// <summary>Returns the first rule that fails, or null. A call that passes allocates nothing.</summary>
        public static Refusal? FirstFailure(Definition? definition, in Call call)
        {
            if (Malformed(call) is { } fault) return new Refusal(Reasons.InvalidCall, fault);
            if (definition == null) return new Refusal(Reasons.Unregistered, Invariant($"id {call.RpcId} has no definition"));
            if (definition.Retired) return new Refusal(Reasons.Retired, definition.FullName + " is retired");
            return OfDirection(definition, call) ?? OfParties(definition, call) ?? OfDistance(definition, call);
        }

        /// <summary>Shadow waives all but what no tuning would let through: a malformed call, a retired id, a player posing as a server.</summary>
        public static Verdict VerdictOn(Definition? definition, Refusal failure) =>
            definition is { Shadow: true, Retired: false } && failure.Reason is not (Reasons.InvalidCall or Reasons.Unregistered)
            && !(failure.Reason == Reasons.WrongSide && definition.Direction == Directions.ServerToServer)
                ? new Verdict(true, null, failure)
                : Verdict.Refused(failure);

        private static string? Malformed(in Call call)
        {
            var kinds = call.Target.Kinds;
            if (call.Side is not (Side.Server or Side.Client)) return Invariant($"side must be server or client, not \"{(int)call.Side}\"");
            if (kinds?.Count > MaxKinds) return Invariant($"target.kinds has {kinds.Count} entries; the limit is {MaxKinds}");
            for (var i = 0; i < kinds?.Count; i++)
            {
                if (Texts.Fault("an entry of target.kinds", kinds[i]) is { } fault) return fault;
            }
            return Texts.Fault("call_id", call.CallId)
                ?? Texts.Fault("method", call.Method)
                ?? Texts.Fault("sender.identity", call.Sender.Identity)
                ?? Texts.Fault("sender.player.identity", call.Sender.Player.Identity)
                ?? Texts.Fault("target.id", call.Target.Id)
                ?? Texts.Fault("target.owner", call.Target.Owner);
        }

        private static Refusal? OfDirection(Definition definition, in Call call)
        {
            var fromClient = definition.Direction == Directions.ClientToServer;
            var sender = call.Sender.Identity ?? "";
            if (fromClient != (call.Side == Side.Server) || definition.Direction == Directions.ServerToServer)
            {
                var side = call.Side == Side.Server ? "server" : "client";
                return new Refusal(Reasons.WrongSide, $"{definition.FullName} is {definition.Direction}, but was received on side {side}");
            }
            if (fromClient && !call.Singleplayer && sender.Length == 0)
            {
                return new Refusal(Reasons.SenderMissing, definition.FullName + " needs a sender identity in multiplayer, and has none");
            }
            if (!fromClient && sender.Length > 0)
            {
                return new Refusal(Reasons.SenderUnexpected, $"{definition.FullName} is {definition.Direction}, but has sender {Texts.Quote(sender)}");
            }
            return null;
        }

        private static Refusal? OfParties(Definition definition, in Call call)
        {
            string sender = call.Sender.Identity ?? "", player = call.Sender.Player.Identity ?? "", owner = call.Target.Owner ?? "";
            if (!string.IsNullOrEmpty(definition.TargetType) && !IsKindOf(call.Target, definition.TargetType))
            {
                var kind = call.Target.Kinds?.Count > 0 ? call.Target.Kinds[0] : null;
                return new Refusal(Reasons.WrongTargetType,
                    $"{definition.FullName} needs a target of type {Texts.Quote(definition.TargetType)}; the target's type is {Quoted(kind)}");
            }
            if (definition.RequireAuthenticatedSender && !call.Singleplayer && player != sender)
            {
                return new Refusal(Reasons.NotAuthenticated,
                    $"{definition.FullName} needs the player of sender {Texts.Quote(sender)}; the player is {Quoted(player)}");
            }
            if (definition.RequireAliveSender && !call.Sender.Player.Alive)
            {
                return new Refusal(Reasons.NotAlive, definition.FullName + " needs a living sender, and sender.player.alive is not true");
            }
            var actor = call.Singleplayer ? player : sender; // in singleplayer no transport names a sender
            if (definition.RequireTargetOwnership && (owner.Length == 0 || owner != actor))
            {
                return new Refusal(Reasons.NotOwner,
                    $"{definition.FullName} needs a target owned by the sender ({Quoted(actor)}); the owner is {Quoted(owner)}");
            }
            return null;
        }

        private static Refusal? OfDistance(Definition definition, in Call call)
        {
            if (definition.MaxDistance <= 0) return null;
            var unknown = !call.Sender.Player.Position.Usable ? "sender.player.position" : !call.Target.Position.Usable ? "target.position" : null;
            if (unknown != null)
            {
                return new Refusal(Reasons.PositionUnknown,
                    $"{definition.FullName} has max_distance {Texts.Number(definition.MaxDistance)}, but {unknown} is absent or not finite");
            }
            var distance = call.Sender.Player.Position.DistanceTo(call.Target.Position);
            return distance <= definition.MaxDistance ? null : new Refusal(Reasons.TooFar,
                $"{definition.FullName}: distance {Texts.Number(distance)} is above max_distance {Texts.Number(definition.MaxDistance)}");
        }

        private static bool IsKindOf(in CallTarget target, string kind)
        {
            for (var i = 0; i < target.Kinds?.Count; i++)
            {
                if (Texts.EqualFold(target.Kinds[i] ?? "", kind)) return true;
            }
            return false;
        }

        private static string Quoted(string? text) => string.IsNullOrEmpty(text) ? "absent" : Texts.Quote(text);
    }
}
