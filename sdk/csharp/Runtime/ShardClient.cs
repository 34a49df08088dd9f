using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// A shard's connection to the cluster. It keeps a copy of the registry, heartbeats,
    /// and moves to another node when one fails; no retry takes effect twice.
    /// </summary>
    /// <remarks>
    /// Any thread may call any method, and none but <see cref="Close"/> waits for the network.
    /// Callbacks, handlers and events run only inside <see cref="Pump"/>, on its thread. The one
    /// exception is the callback of <see cref="JoinedPlayer.Submit"/>, which runs at once if it can.
    /// </remarks>
    public sealed partial class ShardClient : IDisposable
    {
        private static readonly TimeSpan ReportEvery = TimeSpan.FromSeconds(1), LookAgainAfter = TimeSpan.FromMilliseconds(5);

        private readonly Cluster cluster;
        private readonly Mailbox mailbox;
        private readonly Mirror mirror;
        private readonly Session session;
        private readonly Heartbeat heartbeat;
        private readonly LocalStays localStays;
        private readonly TakeBacks takeBacks;
        private readonly Reporter reporter;
        private readonly Checker checker;
        private readonly PayloadFailures payloadFailures;
        private readonly Outbox outbox;
        private readonly Inbox inbox;
        private readonly Dispatcher dispatcher;
        private readonly Predicate<Delivery> hasRoom; // one delegate, not one for each message
        private volatile bool closing;
        private int pumping;

        /// <summary>Starts in the background, and can be used at once.</summary>
        /// <param name="config">It is copied.</param>
        /// <param name="started">
        /// Gets the registry's revision once the client has a copy, or why it has none, such
        /// as a token that may not speak for the shard. The client goes on trying either way.
        /// </param>
        /// <exception cref="ShardwardenException">The config is not valid.</exception>
        public ShardClient(ShardConfig config, Action<Result<long>>? started = null)
        {
            cluster = new Cluster(config.CheckedCopy());
            mailbox = new Mailbox(() => Error, cluster.Life);
            mirror = new Mirror(cluster);
            session = new Session(cluster, mailbox);
            var tally = new Tally();
            var batcher = new PlayerBatcher(cluster, mailbox);
            reporter = new Reporter(cluster, mirror, mailbox, tally, () => Log);
            takeBacks = new TakeBacks(cluster, batcher, mailbox);
            checker = new Checker(cluster, mirror, mailbox, tally, takeBacks);
            localStays = new LocalStays(cluster, session, mirror, checker, batcher, mailbox);
            localStays.Recalled += player => mailbox.Notify(() => PlayerRecalled, player);
            localStays.HandoverMissed += player => mailbox.Notify(() => HandoverMissed, player);
            heartbeat = new Heartbeat(cluster, session, localStays, mirror, mailbox);
            payloadFailures = new PayloadFailures(cluster, mailbox);
            outbox = new Outbox(cluster, mirror, session.Roster, mailbox);
            inbox = new Inbox(cluster, session, mailbox);
            dispatcher = new Dispatcher(session.Roster, outbox, mailbox, payloadFailures, inbox.Handled);
            hasRoom = dispatcher.HasRoom;
            session.Lost += stay =>
            {
                mailbox.Promise();
                mailbox.Post(() => Raise(PlayerMoved, stay, ""));
            };
            var start = session.Lanes.RunAlone(Start);
            mailbox.Answer(started, () => start);
            start.ContinueWith(_ => KeepRunning(), TaskScheduler.Default);
        }

        /// <summary>Hears of every failure that has no callback to go to. None of them stops other messages.</summary>
        public event Action<ShardwardenException>? Error;

        /// <summary>Counts what <see cref="Error"/> hears by code, and also what it misses in a flood.</summary>
        public IReadOnlyDictionary<string, long> ErrorCounts() => mailbox.ErrorCounts.Snapshot();

        /// <summary>Runs the callbacks and handlers that are due, and then flushes. Call it once a frame.</summary>
        /// <param name="most">The most answers, local messages and remote messages to deliver, of each.</param>
        /// <returns>How many were delivered.</returns>
        public int Pump(int most = int.MaxValue)
        {
            if (Interlocked.Exchange(ref pumping, 1) == 1) throw new InvalidOperationException("Pump was called from a callback, or from two threads at once");
            try
            {
                if (closing) return 0;
                localStays.Clock.MeasureTick();
                outbox.Flush();
                var count = mailbox.Run(most) + PumpBacklog(outbox.Local, most) + PumpBacklog(inbox.Arrived, most);
                inbox.Flush();
                outbox.Flush();
                mailbox.RunErrors();
                return count;
            }
            finally
            {
                Volatile.Write(ref pumping, 0);
            }
        }

        /// <summary>
        /// Blocks until what was scheduled or said of players has reached the cluster and what was handled is
        /// acknowledged, and then disposes. Local messages that no Pump has served go to the cluster too.
        /// Players who are still joined are transferred, so that their intervals follow them.
        /// </summary>
        /// <returns>
        /// False if anything may be lost or come again: patience ran out, a message or the acknowledgement
        /// failed, or a <see cref="RequestQueue{T}"/> still holds a call or a local message.
        /// </returns>
        public bool Close(TimeSpan patience)
        {
            if (closing) return false;
            closing = true;
            var failures = outbox.Failures;
            outbox.Flush();
            localStays.LeaveAll(transfer: true);
            var rest = Task.Run(() => Task.WhenAll(SendTheRest(), HandOverTheRest(), payloadFailures.Worker.Wake(), reporter.Worker.Wake(), inbox.Acknowledge()));
            Task.WhenAny(rest).Wait(patience);
            Dispose();
            return rest.IsCompletedSuccessfully && outbox.IsEmpty && outbox.Failures == failures && !dispatcher.HoldsOnlyCopy;
        }

        /// <summary>Ends all requests under way; no callback follows. It neither finishes the mission nor hands intervals over.</summary>
        public void Dispose()
        {
            closing = true;
            cluster.Dispose();
            localStays.Abandon();
        }

        private async Task HandOverTheRest()
        {
            while (!localStays.IsEmpty || !takeBacks.AreDelivered) await Task.Delay(LookAgainAfter, cluster.Life);
        }

        private async Task SendTheRest()
        {
            // The cluster must hear first who has left, or their messages would come to this inbox, which nobody reads now.
            await session.Lanes.RunAlone(() => Task.FromResult(true));
            outbox.RerouteLocal();
            await outbox.Courier.Worker.Wake();
        }

        /// <summary>Players' requests wait for this: the first heartbeat finishes the previous run's mission.</summary>
        private async Task<long> Start()
        {
            await cluster.Post("/v1/tokens/whoami", cluster.Body()); // no wait mends a wrong token, so that is found out first
            await Task.WhenAll(cluster.Discover(), mirror.Follow(null));
            // If the store is down, a later heartbeat does it.
            await Task.WhenAny(heartbeat.Beat(Deadline.In(cluster.Config.NodeTimeout)));
            return mirror.Revision;
        }

        private Task KeepRunning() => Task.WhenAll(
            inbox.KeepReading(),
            heartbeat.KeepBeating(),
            Every(cluster.Config.HeartbeatInterval, "looking for nodes", cluster.Discover),
            Every(ReportEvery, "a report of verdicts", reporter.Worker.Wake));

        private async Task Every(TimeSpan interval, string job, Func<Task> step)
        {
            while (true)
            {
                await Task.Delay(interval, cluster.Life);
                try
                {
                    await step();
                }
                catch (Exception error)
                {
                    mailbox.Report(job, error);
                }
            }
        }
    }
}
