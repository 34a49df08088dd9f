using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>Gives calls and messages to their handlers, inside Pump.</summary>
    internal sealed class Dispatcher
    {
        private readonly PayloadFailures payloadFailures;

        public Dispatcher(Roster roster, Outbox outbox, Mailbox mailbox, PayloadFailures payloadFailures) =>
            (Roster, Outbox, Mailbox, this.payloadFailures) = (roster, outbox, mailbox, payloadFailures);

        public ConcurrentDictionary<int, Handler> Handlers { get; } = new ConcurrentDictionary<int, Handler>();

        public Roster Roster { get; }

        public Outbox Outbox { get; }

        public Mailbox Mailbox { get; }

        public bool HasRoom(Delivery delivery) =>
            delivery.Kind != Delivery.MessageKind || !Handlers.TryGetValue(delivery.RpcId, out var handler) || handler.Find(delivery.Type)?.HasRoom != false;

        /// <summary>Delivers a message to those of its players who are here and have not had it. Returns those who are not here.</summary>
        public string[] DeliverMessage(Delivery delivery)
        {
            var (trail, recipients) = (Outbox.Trail, new List<Stay>());
            List<string>? absent = null;
            foreach (var identity in delivery.Identities.Where(identity => !trail.HasSeen(delivery.Id, identity)))
            {
                if (Roster.Find(identity) is { } stay) recipients.Add(stay);
                else (absent ??= new List<string>()).Add(identity);
            }
            foreach (var stay in recipients) trail.See(delivery.Id, stay.Identity);
            if ((delivery.AllPlayers || delivery.ForShard) && !trail.See(delivery.Id)) delivery.AllPlayers = delivery.ForShard = false;
            if (recipients.Count > 0 || delivery.AllPlayers || delivery.ForShard) Deliver(delivery, recipients.ToArray());
            return absent?.ToArray() ?? Array.Empty<string>();
        }

        public void Deliver(Delivery delivery, Stay[] recipients)
        {
            if (!Handlers.TryGetValue(delivery.RpcId, out var handler))
            {
                Mailbox.Report(ErrorCodes.UnknownHandler, $"id {delivery.RpcId} has no handler", delivery.RpcId);
            }
            else if (handler.Find(delivery.Type) is not { } route)
            {
                Mailbox.Report(ErrorCodes.UnknownType, $"the handler of id {delivery.RpcId} takes no type {Texts.Quote(delivery.Type)}", delivery.RpcId);
            }
            else if (!route.Deliver(delivery, recipients, this))
            {
                payloadFailures.Report(delivery.RpcId, delivery.Sender);
            }
        }
    }
}
