using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Reads the shard's inbox by long poll. It reads ahead of the game, but acknowledges
    /// a delivery only once the game has had it and all before it, and its absent players are handed back.
    /// While another run has the shard's name, it leaves the inbox to that run.
    /// </summary>
    internal sealed class Inbox
    {
        private const int PageSize = 4096, MaxUnacknowledgedBytes = 8 << 20, HandBackBytes = 2 << 20;

        // An acknowledgement travels with the next poll, so polls are short while one is to come.
        private const int IdleWaitMs = 8000, BusyWaitMs = 200;

        private static readonly TimeSpan PauseWhenFull = TimeSpan.FromMilliseconds(10), PauseAfterFailure = TimeSpan.FromSeconds(1);

        private readonly List<(Delivery Delivery, string[] Absent)> handled = new();
        private readonly ConcurrentQueue<Delivery> unacknowledged = new ConcurrentQueue<Delivery>();
        private readonly Worker settler;
        private readonly Cluster cluster;
        private readonly Session session;
        private readonly Mailbox mailbox;
        private volatile string acknowledged = "";
        private string read = "";
        private int unacknowledgedBytes;

        public Inbox(Cluster cluster, Session session, Mailbox mailbox) =>
            (this.cluster, this.session, this.mailbox, settler) = (cluster, session, mailbox, new Worker(Settle));

        public Backlog Arrived { get; } = new Backlog();

        public async Task KeepReading()
        {
            while (true)
            {
                while (Volatile.Read(ref unacknowledgedBytes) >= MaxUnacknowledgedBytes) await Task.Delay(PauseWhenFull, cluster.Life);
                await WaitWhileSuperseded();
                try
                {
                    await Poll();
                }
                catch (ShardwardenException error) when (error.Code == ErrorCodes.Superseded)
                {
                    await Task.Delay(PauseWhenFull, cluster.Life); // the session has told the game, if it is news
                }
                catch (Exception error)
                {
                    mailbox.Report("reading the inbox", error);
                    await Task.Delay(PauseAfterFailure, cluster.Life);
                }
            }
        }

        /// <summary>In any order: a collected message is handled when it is taken, and those behind it may be sooner.</summary>
        public void Handled(Delivery delivery, string[] absent)
        {
            lock (handled) handled.Add((delivery, absent));
        }

        /// <summary>Begins to hand back and acknowledge what has been handled, in one batch.</summary>
        public void Flush()
        {
            lock (handled)
            {
                if (handled.Count > 0) settler.Wake();
            }
        }

        /// <summary>Acknowledges what has been handled, so that the shard's next run does not get it again.</summary>
        public async Task Acknowledge()
        {
            if (session.IsSuperseded && (acknowledged.Length > 0 || !unacknowledged.IsEmpty))
            {
                throw new ShardwardenException(ErrorCodes.Superseded, "the inbox belongs to another run");
            }
            await settler.Wake();
            if (acknowledged.Length > 0) await Receive(() => cluster.Body().Add("cursor", acknowledged).Add("limit", 1), TimeSpan.Zero);
        }

        private async Task WaitWhileSuperseded()
        {
            while (session.IsSuperseded) await Task.Delay(PauseAfterFailure, cluster.Life);
        }

        private async Task<Json> Receive(Func<JsonObject> write, TimeSpan wait)
        {
            var mission = session.Mission;
            JsonObject Write(bool withNewFields) => write().Add("mission", withNewFields ? mission : null);
            try
            {
                var deadline = Deadline.In(cluster.Config.Timeout + wait);
                return await cluster.PostToAnyVersion("/v1/messages/receive", Write, cluster.KnowsLocalStays, deadline, slowBy: wait);
            }
            catch (ShardwardenException error) when (error.Code == ErrorCodes.Superseded)
            {
                session.HearOfMission(mission, isStale: true, isSuperseded: true);
                throw;
            }
        }

        private async Task Poll()
        {
            var cursor = acknowledged;
            var wait = TimeSpan.FromMilliseconds(cursor == read ? IdleWaitMs : BusyWaitMs);
            JsonObject Write() =>
                cluster.Body().Add("cursor", cursor).Add("after", read).Add("wait_ms", (long)wait.TotalMilliseconds).Add("limit", PageSize).Add("as_text", true);
            var reply = await Receive(Write, wait);
            foreach (var delivery in reply["deliveries"].List(Delivery.FromJson)) Accept(delivery);
            // The cursor also moves past expired messages. A delivery of no kind has them acknowledged in their turn.
            if (reply["cursor"].Text is { Length: > 0 } last && last != read) Accept(new Delivery { Kind = "", Cursor = last });
        }

        private void Accept(Delivery delivery)
        {
            read = delivery.Cursor;
            Interlocked.Add(ref unacknowledgedBytes, delivery.Size);
            unacknowledged.Enqueue(delivery);
            Arrived.Add(delivery);
        }

        private async Task<bool> Settle()
        {
            (Delivery Delivery, string[] Absent)[] batch;
            lock (handled)
            {
                batch = handled.ToArray();
                handled.Clear();
            }
            if (batch.Length == 0) return false;
            var returns = new List<(string Cursor, string Identity)>();
            var bytes = 0;
            foreach (var (delivery, absent) in batch)
            {
                foreach (var identity in absent)
                {
                    returns.Add((delivery.Cursor, identity));
                    if ((bytes += delivery.Payload.Length + 1024) < HandBackBytes) continue; // the node makes a copy for each
                    await HandBack(returns);
                    bytes = 0;
                }
            }
            await HandBack(returns);
            foreach (var (delivery, _) in batch) delivery.Settled = true;
            while (unacknowledged.TryPeek(out var oldest) && oldest.Settled && unacknowledged.TryDequeue(out _))
            {
                acknowledged = oldest.Cursor;
                Interlocked.Add(ref unacknowledgedBytes, -oldest.Size);
            }
            return true;
        }

        private async Task HandBack(List<(string Cursor, string Identity)> returns)
        {
            if (returns.Count == 0) return;
            await session.Lanes.Settled(returns.Select(one => one.Identity)); // the cluster should hear first that they have left
            var body = cluster.Body().Add("returns", returns.GroupBy(one => one.Cursor, one => one.Identity)
                .Select(group => new JsonObject().Add("cursor", group.Key).Add("identities", group)));
            returns.Clear();
            while (!cluster.Life.IsCancellationRequested)
            {
                try
                {
                    await WaitWhileSuperseded();
                    var outcomes = (await cluster.Post("/v1/messages/hand-back", body))["outcomes"].Texts;
                    foreach (var outcome in outcomes.Where(outcome => outcome is Outcomes.Full or "too_many_hops"))
                    {
                        mailbox.Report(ErrorCodes.Undelivered, "a message could not follow its player: " + outcome);
                    }
                    return;
                }
                catch (Exception error)
                {
                    mailbox.Report("handing messages back", error);
                    // Until it succeeds, the inbox has the only copy. So only what no node will ever take is given up.
                    if (ShardwardenException.From(error).Code is ErrorCodes.InvalidArgument or ErrorCodes.LimitExceeded) return;
                }
                await Task.WhenAny(Task.Delay(PauseAfterFailure, cluster.Life));
            }
        }
    }
}
