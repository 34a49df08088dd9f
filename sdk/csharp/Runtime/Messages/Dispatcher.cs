using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;

namespace Shardwarden
{
    /// <summary>
    /// Passes calls and messages to their handlers. It works out the recipients at the moment when the game receives each.
    /// </summary>
    internal sealed class Dispatcher
    {
        private readonly PayloadFailures payloadFailures;
        private readonly Action<Delivery, string[]> handled;
        private int onlyHere;

        /// <remarks>handled is called for each message from the inbox, with its recipients who are not on this shard.</remarks>
        public Dispatcher(Roster roster, Outbox outbox, CallbackQueue callbacks, PayloadFailures payloadFailures, Action<Delivery, string[]> handled)
        {
            Roster = roster;
            Outbox = outbox;
            Callbacks = callbacks;
            this.payloadFailures = payloadFailures;
            this.handled = handled;
        }

        public ConcurrentDictionary<int, Handler> Handlers { get; } = new ConcurrentDictionary<int, Handler>();

        public Roster Roster { get; }

        public Outbox Outbox { get; }

        public CallbackQueue Callbacks { get; }

        /// <summary>Whether a request queue holds a call or a local message, of which no inbox has a copy.</summary>
        public bool HoldsOnlyCopy => Volatile.Read(ref onlyHere) > 0;

        public bool HasRoom(Delivery delivery) =>
            delivery.Kind != Delivery.MessageKind || !Handlers.TryGetValue(delivery.RpcId, out var handler) || handler.Find(delivery.Type)?.HasRoom != false;

        /// <summary>
        /// Every delivery goes through ResolveRecipients and Finish exactly once: now, or when the game takes it from a queue.
        /// </summary>
        public void Deliver(Delivery delivery)
        {
            if (delivery.IsOnlyHere) Interlocked.Increment(ref onlyHere);
            if (!Handlers.TryGetValue(delivery.RpcId, out var handler)) Drop(delivery, ErrorCodes.UnknownHandler, $"id {delivery.RpcId} has no handler");
            else if (handler.Find(delivery.Type) is { } route) route.Deliver(delivery, this);
            else DropForType(delivery);
        }

        /// <summary>
        /// Returns the recipients who are on this shard and have not received it yet, or null if there is nothing to deliver.
        /// absent gets the recipients who have left.
        /// </summary>
        public IReadOnlyList<Stay>? ResolveRecipients(Delivery delivery, out string[] absent)
        {
            var tracker = Outbox.Tracker;
            List<Stay>? recipients = null;
            List<string>? gone = null;
            foreach (var identity in delivery.Identities)
            {
                if (Roster.Find(identity) is { } stay)
                {
                    if (!tracker.MarkSeen(delivery.Id, identity)) continue;
                    recipients ??= new List<Stay>();
                    recipients.Add(stay);
                }
                else if (!tracker.HasSeen(delivery.Id, identity))
                {
                    gone ??= new List<string>();
                    gone.Add(identity);
                }
            }
            var isRepeatedBroadcast = (delivery.AllPlayers || delivery.ForShard) && !tracker.MarkSeen(delivery.Id);
            if (isRepeatedBroadcast)
            {
                delivery.AllPlayers = false;
                delivery.ForShard = false;
            }
            if (delivery.IsOnlyHere) Interlocked.Decrement(ref onlyHere);
            absent = gone?.ToArray() ?? Array.Empty<string>();
            if (recipients != null) return recipients;
            return delivery.AllPlayers || delivery.ForShard || delivery.Kind == Delivery.CallKind ? Array.Empty<Stay>() : null;
        }

        /// <summary>Sends the delivery on to the players who have left, and lets it be acknowledged.</summary>
        public void Finish(Delivery delivery, string[] absent)
        {
            if (!delivery.IsOnlyHere) handled(delivery, absent);
            else if (absent.Length > 0) Outbox.Reroute(delivery, absent);
        }

        /// <summary>Drops the delivery. It reports the error unless there was nothing to deliver anyway.</summary>
        public void Drop(Delivery delivery, string code, string why, Exception? cause = null)
        {
            var recipients = ResolveRecipients(delivery, out var absent);
            if (recipients != null)
            {
                Callbacks.Report(code, why, delivery.RpcId, cause);
                if (code == ErrorCodes.PayloadFailure) payloadFailures.Report(delivery.RpcId, delivery.Sender);
            }
            Finish(delivery, absent);
        }

        public void DropForType(Delivery delivery) =>
            Drop(delivery, ErrorCodes.UnknownType, $"the handler of id {delivery.RpcId} takes no type {Texts.Quote(delivery.Type)}");
    }
}
