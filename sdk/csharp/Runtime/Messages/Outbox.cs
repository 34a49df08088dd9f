using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Shardwarden
{
    /// <summary>Holds scheduled messages until a flush, which serves local targets in process and sends the rest.</summary>
    internal sealed class Outbox
    {
        private const int MaxBytes = 32 << 20, BytesAMessage = 1024, BytesAName = 64;

        private readonly List<(Message Message, To To, Action<SendResult> Finish)> scheduled = new();
        private readonly string shard;
        private readonly Mirror mirror;
        private readonly Roster roster;
        private readonly Mailbox mailbox;
        private int bytes, failures;

        public Outbox(Cluster cluster, Mirror mirror, Roster roster, Mailbox mailbox) =>
            (shard, this.mirror, this.roster, this.mailbox, Courier) = (cluster.Config.Shard, mirror, roster, mailbox, new Courier(cluster));

        public Courier Courier { get; }

        public Trail Trail { get; } = new Trail();

        /// <summary>What this shard has sent to itself or its players, until Pump.</summary>
        public Backlog Local { get; } = new Backlog();

        /// <summary>Counts the messages that were refused, found no room or got no answer.</summary>
        public int Failures => Volatile.Read(ref failures);

        public bool IsEmpty => Volatile.Read(ref bytes) == 0 && Local.Count == 0;

        public void Schedule(Message message, To to, Action<SendResult>? done)
        {
            var fault = (to ?? throw new ArgumentNullException(nameof(to))).Fault() ?? message.Fault();
            if (done != null) mailbox.Promise();
            else mailbox.ThrowIfClosed();
            if (fault == null) Add(message, to, done);
            else Answer(message, new SendResult(new Refusal(Reasons.InvalidMessage, fault)), done);
        }

        /// <summary>Has the cluster take a local message after all: to these players or, with none, to this shard's inbox.</summary>
        public void Reroute(Delivery delivery, string[] identities)
        {
            var (message, to) = delivery.Local!.Value;
            Add(message.Rerouted(), identities.Length > 0 ? to.WithIdentities(identities) : to.OnlyShard(shard), null);
        }

        /// <summary>For the end: what no Pump will serve follows its players, or waits for the shard's next run.</summary>
        public void RerouteLocal()
        {
            while (Local.Take(_ => true) is { } delivery) Reroute(delivery, delivery.Identities);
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
            Courier.Worker.Wake();
        }

        private static string? Trouble(SendResult result) => result.Refusal?.ToString()
            ?? result.Targets.Where(target => target.Outcome == Outcomes.Full)
                .Select(target => "there is no room for " + Texts.Quote(target.Identity.Length > 0 ? target.Identity : target.Shard)).FirstOrDefault();

        private void Add(Message message, To to, Action<SendResult>? done)
        {
            var size = message.Payload.Length + BytesAMessage + (to.Count * BytesAName);
            if (Interlocked.Add(ref bytes, size) > MaxBytes)
            {
                Finish(new SendResult(new Refusal(Reasons.Full, $"{MaxBytes >> 20} MiB of messages wait to be sent")));
                return;
            }
            lock (scheduled) scheduled.Add((message, to, Finish));

            void Finish(SendResult result)
            {
                Answer(message, result, done);
                Interlocked.Add(ref bytes, -size);
            }
        }

        private void Answer(Message message, SendResult result, Action<SendResult>? done)
        {
            var trouble = Trouble(result);
            if (trouble != null) Interlocked.Increment(ref failures);
            if (done != null) mailbox.Post(() => mailbox.Guard(done, result, message.RpcId));
            else if (trouble != null) mailbox.Report(ErrorCodes.Undelivered, trouble, message.RpcId);
        }

        private void Route(Message message, To to, Action<SendResult> finish)
        {
            var definition = mirror.Find(message.RpcId);
            if (definition != null && message.BrokenRule(definition, to) is { } refusal)
            {
                finish(new SendResult(refusal));
                return;
            }
            // Only a node knows an id that the copy lacks. Local targets then get theirs through the inbox.
            var served = definition == null || message.IsRerouted ? Array.Empty<TargetOutcome>() : ServeHere(message, definition, ref to);
            if (to.IsEmpty)
            {
                finish(new SendResult(null, served));
                return;
            }
            Trail.Depart(to.Identities);
            Courier.Add(message.ToJson(to), to.Count, result =>
            {
                Trail.Settle(to.Identities, result, shard);
                finish(new SendResult(result.Refusal, served.Concat(result.Targets).ToArray()));
            });
        }

        /// <summary>Takes the local targets out of to.</summary>
        private TargetOutcome[] ServeHere(Message message, Definition definition, ref To to)
        {
            var players = to.Identities.Where(identity => roster.Find(identity) != null && !Trail.IsTravelling(identity)).Except(to.ExcludedIdentities).ToArray();
            var wholeShard = (to.IsEveryone || to.ShardNames.Contains(shard)) && !to.ExcludedShards.Contains(shard);
            if (players.Length == 0 && !wholeShard) return Array.Empty<TargetOutcome>();
            var toPlayers = definition.Direction == Directions.ServerToAllClients;
            var delivery = new Delivery
            {
                RpcId = message.RpcId, Type = message.Type, Payload = message.Payload, Origin = shard,
                Sender = message.Source.Identity, Connection = message.Source.Connection,
                Identities = players, Excluded = to.ExcludedIdentities, AllPlayers = wholeShard && toPlayers, ForShard = wholeShard && !toPlayers,
                Local = (message, to),
            };
            var outcome = Local.TryAdd(delivery) ? Outcomes.Queued : Outcomes.Full;
            to = to.IsEveryone ? to.ExceptShards(shard)
                : to.WithIdentities(to.Identities.Except(players).ToArray()).WithShards(to.ShardNames.Where(name => name != shard).ToArray());
            return (wholeShard ? players.Append("") : players).Select(identity => new TargetOutcome(identity, shard, outcome)).ToArray();
        }
    }
}
