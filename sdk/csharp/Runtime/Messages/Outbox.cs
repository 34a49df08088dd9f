using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Shardwarden
{
    /// <summary>
    /// Holds scheduled messages until a flush, which delivers to local targets in process and sends the rest to the cluster.
    /// </summary>
    internal sealed class Outbox
    {
        private const int MaxBytes = 32 << 20;
        private const int BytesPerMessage = 1024;
        private const int BytesPerName = 64;

        private readonly List<(Message Message, To To, Action<SendResult> Finish)> scheduled = new();
        private readonly string shard;
        private readonly RegistryCopy registry;
        private readonly Roster roster;
        private readonly CallbackQueue callbacks;
        private int bytes, failures;

        public Outbox(Cluster cluster, RegistryCopy registry, Roster roster, CallbackQueue callbacks)
        {
            shard = cluster.Config.Shard;
            this.registry = registry;
            this.roster = roster;
            this.callbacks = callbacks;
            Sender = new MessageSender(cluster);
        }

        public MessageSender Sender { get; }

        public DeliveryTracker Tracker { get; } = new DeliveryTracker();

        /// <summary>Messages from this shard to itself or its own players, waiting for Pump.</summary>
        public DeliveryQueue Local { get; } = new DeliveryQueue();

        /// <summary>How many messages were refused, found a queue full or got no answer.</summary>
        public int Failures => Volatile.Read(ref failures);

        public bool IsEmpty => Volatile.Read(ref bytes) == 0 && Local.Count == 0;

        /// <summary>Queues a message, or reports its problem. The caller passes one that it knows of already.</summary>
        public void Schedule(Message message, To to, Action<SendResult>? done, string? problem = null)
        {
            if (to == null) throw new ArgumentNullException(nameof(to));
            problem ??= to.Validate() ?? message.Validate();
            if (done != null) callbacks.Reserve();
            else callbacks.ThrowIfClosed();
            if (problem == null) Add(message, to, done);
            else ReportResult(message, new SendResult(new Refusal(Reasons.InvalidMessage, problem)), done);
        }

        /// <summary>
        /// Sends a local message through the cluster instead: to these players or, if there are none, to this shard's inbox.
        /// </summary>
        public void Reroute(Delivery delivery, string[] identities)
        {
            var (message, to) = delivery.Local!.Value;
            Add(message.Rerouted(), identities.Length > 0 ? to.WithIdentities(identities) : to.OnlyShard(shard), null);
        }

        /// <summary>
        /// For Close: sends undelivered local messages to the cluster, where they follow their players or wait for the shard's
        /// next run.
        /// </summary>
        public void RerouteLocal()
        {
            while (Local.TryTake(_ => true, out var delivery)) Reroute(delivery, delivery.Identities);
            Flush();
        }

        public void Flush()
        {
            lock (scheduled)
            {
                if (scheduled.Count == 0) return;
                foreach (var (message, to, finish) in scheduled) Route(message, to, finish);
                scheduled.Clear();
            }
            Sender.Worker.Wake();
        }

        /// <summary>Says why a message did not reach all its targets, or returns null.</summary>
        private static string? DescribeFailure(SendResult result)
        {
            if (result.Refusal != null) return result.Refusal.ToString();
            foreach (var target in result.Targets)
            {
                if (target.Outcome != Outcomes.Full) continue;
                return "there is no room for " + Texts.Quote(target.Identity.Length > 0 ? target.Identity : target.Shard);
            }
            return null;
        }

        private void Add(Message message, To to, Action<SendResult>? done)
        {
            var size = message.Payload.Length + BytesPerMessage + (to.Count * BytesPerName);
            if (Interlocked.Add(ref bytes, size) > MaxBytes)
            {
                Finish(new SendResult(new Refusal(Reasons.Full, $"{MaxBytes >> 20} MiB of messages wait to be sent")));
                return;
            }
            lock (scheduled) scheduled.Add((message, to, Finish));

            void Finish(SendResult result)
            {
                ReportResult(message, result, done);
                Interlocked.Add(ref bytes, -size);
            }
        }

        private void ReportResult(Message message, SendResult result, Action<SendResult>? done)
        {
            var failure = DescribeFailure(result);
            if (failure != null) Interlocked.Increment(ref failures);
            if (done != null) callbacks.Post(() => callbacks.InvokeSafely(done, result, message.RpcId));
            else if (failure != null) callbacks.Report(ErrorCodes.Undelivered, failure, message.RpcId);
        }

        private void Route(Message message, To to, Action<SendResult> finish)
        {
            var definition = registry.Find(message.RpcId);
            if (definition != null && message.BrokenRule(definition, to) is { } refusal)
            {
                finish(new SendResult(refusal));
                return;
            }
            // If the copy of the registry lacks the id, only a node can check the message. Local targets then get it through the inbox.
            var local = definition == null || message.IsRerouted ? Array.Empty<TargetOutcome>() : DeliverLocally(message, definition, ref to);
            if (to.IsEmpty)
            {
                finish(new SendResult(null, local));
                return;
            }
            Tracker.BeginSend(to.Identities);
            Sender.Add(message.ToJson(to), to.Count, result =>
            {
                Tracker.EndSend(to.Identities, result, shard);
                finish(new SendResult(result.Refusal, local.Concat(result.Targets).ToArray()));
            });
        }

        /// <summary>Queues the message for the targets on this shard, and removes them from to.</summary>
        private TargetOutcome[] DeliverLocally(Message message, Definition definition, ref To to)
        {
            var players = to.Identities
                .Where(identity => roster.Find(identity) != null && !Tracker.HasMessageInFlight(identity))
                .Except(to.ExcludedIdentities)
                .ToArray();
            var wholeShard = (to.IsEveryone || to.ShardNames.Contains(shard)) && !to.ExcludedShards.Contains(shard);
            if (players.Length == 0 && !wholeShard) return Array.Empty<TargetOutcome>();
            var toPlayers = definition.Direction == Directions.ServerToAllClients;
            var delivery = new Delivery
            {
                RpcId = message.RpcId,
                Type = message.Type,
                Payload = message.Payload,
                Origin = shard,
                Sender = message.Source.Identity,
                Connection = message.Source.Connection,
                Identities = players,
                Excluded = to.ExcludedIdentities,
                AllPlayers = wholeShard && toPlayers,
                ForShard = wholeShard && !toPlayers,
                Local = (message, to),
            };
            var outcome = Local.TryAdd(delivery) ? Outcomes.Queued : Outcomes.Full;
            to = to.IsEveryone ? to.ExceptShards(shard)
                : to.WithIdentities(to.Identities.Except(players).ToArray()).WithShards(to.ShardNames.Where(name => name != shard).ToArray());
            return (wholeShard ? players.Append("") : players).Select(identity => new TargetOutcome(identity, shard, outcome)).ToArray();
        }
    }
}
