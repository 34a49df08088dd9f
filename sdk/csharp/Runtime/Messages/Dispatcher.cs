using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;

namespace Shardwarden
{
    /// <summary>Gives calls and messages to their handlers, and decides whom each is for at the moment when the game gets it.</summary>
    internal sealed class Dispatcher
    {
        private readonly PayloadFailures payloadFailures;
        private readonly Action<Delivery, string[]> handled;
        private int onlyHere;

        /// <remarks>handled hears of each message from the inbox, with its players who are not here.</remarks>
        public Dispatcher(Roster roster, Outbox outbox, Mailbox mailbox, PayloadFailures payloadFailures, Action<Delivery, string[]> handled) =>
            (Roster, Outbox, Mailbox, this.payloadFailures, this.handled) = (roster, outbox, mailbox, payloadFailures, handled);

        public ConcurrentDictionary<int, Handler> Handlers { get; } = new ConcurrentDictionary<int, Handler>();

        public Roster Roster { get; }

        public Outbox Outbox { get; }

        public Mailbox Mailbox { get; }

        /// <summary>A call or a local message waits in a queue, and no inbox has a copy.</summary>
        public bool HoldsOnlyCopy => Volatile.Read(ref onlyHere) > 0;

        public bool HasRoom(Delivery delivery) =>
            delivery.Kind != Delivery.MessageKind || !Handlers.TryGetValue(delivery.RpcId, out var handler) || handler.Find(delivery.Type)?.HasRoom != false;

        /// <summary>It is claimed and finished once: now, or when the game takes it from a queue.</summary>
        public void Deliver(Delivery delivery)
        {
            if (delivery.IsOnlyHere) Interlocked.Increment(ref onlyHere);
            if (!Handlers.TryGetValue(delivery.RpcId, out var handler)) Drop(delivery, ErrorCodes.UnknownHandler, $"id {delivery.RpcId} has no handler");
            else if (handler.Find(delivery.Type) is { } route) route.Deliver(delivery, this);
            else DropForType(delivery);
        }

        /// <summary>Returns the players who are here and have not had it, or null if that leaves it nothing to do here.</summary>
        public IReadOnlyList<Stay>? Claim(Delivery delivery, out string[] absent)
        {
            var trail = Outbox.Trail;
            List<Stay>? recipients = null;
            List<string>? gone = null;
            foreach (var identity in delivery.Identities)
            {
                if (Roster.Find(identity) is { } stay)
                {
                    if (trail.See(delivery.Id, identity)) (recipients ??= new List<Stay>()).Add(stay);
                }
                else if (!trail.HasSeen(delivery.Id, identity))
                {
                    (gone ??= new List<string>()).Add(identity);
                }
            }
            if ((delivery.AllPlayers || delivery.ForShard) && !trail.See(delivery.Id)) delivery.AllPlayers = delivery.ForShard = false;
            if (delivery.IsOnlyHere) Interlocked.Decrement(ref onlyHere);
            absent = gone?.ToArray() ?? Array.Empty<string>();
            if (recipients != null) return recipients;
            return delivery.AllPlayers || delivery.ForShard || delivery.Kind == Delivery.CallKind ? Array.Empty<Stay>() : null;
        }

        /// <summary>Sends it after the players who have left, and lets it be acknowledged.</summary>
        public void Finish(Delivery delivery, string[] absent)
        {
            if (!delivery.IsOnlyHere) handled(delivery, absent);
            else if (absent.Length > 0) Outbox.Reroute(delivery, absent);
        }

        /// <summary>Reports that the game will not get it, unless it has nothing to do here anyway.</summary>
        public void Drop(Delivery delivery, string code, string why, Exception? cause = null)
        {
            if (Claim(delivery, out var absent) != null)
            {
                Mailbox.Report(code, why, delivery.RpcId, cause);
                if (code == ErrorCodes.PayloadFailure) payloadFailures.Report(delivery.RpcId, delivery.Sender);
            }
            Finish(delivery, absent);
        }

        public void DropForType(Delivery delivery) =>
            Drop(delivery, ErrorCodes.UnknownType, $"the handler of id {delivery.RpcId} takes no type {Texts.Quote(delivery.Type)}");
    }
}
