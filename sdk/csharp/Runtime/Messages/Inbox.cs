using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Reads the shard's inbox by long poll. It reads ahead of the game, but acknowledges a delivery only when the game has
    /// received it and all before it, and it has been handed back for the players who have left. It stops reading if another
    /// run takes over the shard's name.
    /// </summary>
    internal sealed class Inbox
    {
        private const int PageSize = 4096;
        private const int MaxUnacknowledgedBytes = 8 << 20;
        private const int HandBackBytes = 2 << 20;

        // An acknowledgement is sent with the next poll, so polls are short while one is outstanding.
        private const int IdleWaitMs = 8000;
        private const int BusyWaitMs = 200;

        private static readonly TimeSpan PauseWhenFull = TimeSpan.FromMilliseconds(10);
        private static readonly TimeSpan PauseAfterFailure = TimeSpan.FromSeconds(1);

        private readonly List<(Delivery Delivery, string[] Absent)> handled = new();
        private readonly ConcurrentQueue<Delivery> unacknowledged = new ConcurrentQueue<Delivery>();
        private readonly Worker finisher;
        private readonly Cluster cluster;
        private readonly Session session;
        private readonly CallbackQueue callbacks;
        private volatile string acknowledged = "";
        private string read = "";
        private int unacknowledgedBytes;

        public Inbox(Cluster cluster, Session session, CallbackQueue callbacks)
        {
            this.cluster = cluster;
            this.session = session;
            this.callbacks = callbacks;
            finisher = new Worker(FinishHandled);
        }

        public DeliveryQueue Arrived { get; } = new DeliveryQueue();

        public async Task KeepReading()
        {
            while (true)
            {
                while (Volatile.Read(ref unacknowledgedBytes) >= MaxUnacknowledgedBytes) await Task.Delay(PauseWhenFull, cluster.Stopping);
                await WaitWhileSuperseded();
                try
                {
                    await Poll();
                }
                catch (ShardwardenException error) when (error.Code == ErrorCodes.Superseded)
                {
                    await Task.Delay(PauseWhenFull, cluster.Stopping); // the session reports this to the game
                }
                catch (Exception error)
                {
                    callbacks.Report("reading the inbox", error);
                    await Task.Delay(PauseAfterFailure, cluster.Stopping);
                }
            }
        }

        /// <summary>
        /// Records that the game has received a delivery. The order is arbitrary, since a message in a request queue counts
        /// only once it is taken.
        /// </summary>
        public void Handled(Delivery delivery, string[] absent)
        {
            lock (handled) handled.Add((delivery, absent));
        }

        /// <summary>Starts handing back and acknowledging what has been handled, in one batch.</summary>
        public void Flush()
        {
            lock (handled)
            {
                if (handled.Count > 0) finisher.Wake();
            }
        }

        /// <summary>Acknowledges what has been handled, so that the shard's next run does not get it again.</summary>
        public async Task Acknowledge()
        {
            if (session.IsSuperseded && (acknowledged.Length > 0 || !unacknowledged.IsEmpty))
            {
                throw new ShardwardenException(ErrorCodes.Superseded, "the inbox belongs to another run");
            }
            await finisher.Wake();
            if (acknowledged.Length > 0) await Receive(() => cluster.Body().Add("cursor", acknowledged).Add("limit", 1), TimeSpan.Zero);
        }

        private async Task WaitWhileSuperseded()
        {
            while (session.IsSuperseded) await Task.Delay(PauseAfterFailure, cluster.Stopping);
        }

        private async Task<Json> Receive(Func<JsonObject> write, TimeSpan wait)
        {
            var mission = session.Mission;
            JsonObject Write(bool withNewFields) => write().Add("mission", withNewFields ? mission : null);
            try
            {
                var deadline = Deadline.In(cluster.Config.Timeout + wait);
                return await cluster.PostToAnyVersion("/v1/messages/receive", Write, cluster.SupportsLocalStays, deadline, extraTime: wait);
            }
            catch (ShardwardenException error) when (error.Code == ErrorCodes.Superseded)
            {
                session.UpdateMission(mission, isStale: true, isSuperseded: true);
                throw;
            }
        }

        private async Task Poll()
        {
            var cursor = acknowledged;
            var wait = TimeSpan.FromMilliseconds(cursor == read ? IdleWaitMs : BusyWaitMs);
            JsonObject Write() => cluster.Body()
                .Add("cursor", cursor)
                .Add("after", read)
                .Add("wait_ms", (long)wait.TotalMilliseconds)
                .Add("limit", PageSize)
                .Add("as_text", true);
            var reply = await Receive(Write, wait);
            foreach (var delivery in reply["deliveries"].List(Delivery.FromJson)) Enqueue(delivery);
            // The cursor also moves past expired messages. An empty delivery stands in for them, so that they are acknowledged in order.
            var last = reply["cursor"].Text;
            if (last.Length > 0 && last != read) Enqueue(new Delivery { Kind = "", Cursor = last });
        }

        private void Enqueue(Delivery delivery)
        {
            read = delivery.Cursor;
            Interlocked.Add(ref unacknowledgedBytes, delivery.Size);
            unacknowledged.Enqueue(delivery);
            Arrived.Add(delivery);
        }

        private async Task<bool> FinishHandled()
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
                    bytes += delivery.Payload.Length + 1024; // the node makes a copy for each player
                    if (bytes < HandBackBytes) continue;
                    await HandBack(returns);
                    bytes = 0;
                }
            }
            await HandBack(returns);
            foreach (var (delivery, _) in batch) delivery.CanAcknowledge = true;
            while (unacknowledged.TryPeek(out var oldest) && oldest.CanAcknowledge)
            {
                unacknowledged.TryDequeue(out _);
                acknowledged = oldest.Cursor;
                Interlocked.Add(ref unacknowledgedBytes, -oldest.Size);
            }
            return true;
        }

        private async Task HandBack(List<(string Cursor, string Identity)> returns)
        {
            if (returns.Count == 0) return;
            await session.Requests.WhenFinished(returns.Select(one => one.Identity)); // their disconnects should reach the cluster first
            var byMessage = returns.GroupBy(one => one.Cursor, one => one.Identity);
            var body = cluster.Body().Add("returns", byMessage.Select(group => new JsonObject().Add("cursor", group.Key).Add("identities", group)));
            returns.Clear();
            while (!cluster.Stopping.IsCancellationRequested)
            {
                try
                {
                    await WaitWhileSuperseded();
                    var reply = await cluster.Post("/v1/messages/hand-back", body);
                    foreach (var outcome in reply["outcomes"].Texts.Where(outcome => outcome is Outcomes.Full or "too_many_hops"))
                    {
                        callbacks.Report(ErrorCodes.Undelivered, "a message could not follow its player: " + outcome);
                    }
                    return;
                }
                catch (Exception error)
                {
                    callbacks.Report("handing messages back", error);
                    // The inbox has the only copy until this succeeds, so give up only on a request that no node will ever accept.
                    if (ShardwardenException.From(error).Code is ErrorCodes.InvalidArgument or ErrorCodes.LimitExceeded) return;
                }
                await Task.WhenAny(Task.Delay(PauseAfterFailure, cluster.Stopping)); // WhenAny, because a worker's step must not throw
            }
        }
    }
}
