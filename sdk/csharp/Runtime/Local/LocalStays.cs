using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// The shard's side of the hand-over protocol. This part begins and ends stays, the Requests part tells
    /// the cluster, and the Sync part does what the cluster asks.
    /// </summary>
    /// <remarks>One lock guards every <see cref="LocalStay"/>. A verdict never takes it.</remarks>
    internal sealed partial class LocalStays
    {
        private const int MaxStays = 1 << 19;

        private static readonly TimeSpan ArriveWithin = TimeSpan.FromSeconds(3);

        // Each player's stays that the cluster has not finished with, oldest first.
        private readonly Dictionary<string, List<LocalStay>> staysOf = new();

        // The stay that answers a player's calls. After a recall it goes on refusing them for a while.
        private readonly ConcurrentDictionary<string, LocalStay> joined = new();

        private readonly object gate;
        private readonly Cluster cluster;
        private readonly Session session;
        private readonly PlayerBatcher batcher, disconnects;
        private int count;

        public LocalStays(Cluster cluster, Session session, Mirror mirror, Checker checker, PlayerBatcher batcher, Mailbox mailbox)
        {
            this.cluster = cluster;
            this.session = session;
            this.batcher = batcher;
            gate = session.Gate;
            Mirror = mirror;
            Checker = checker;
            Tally = checker.Tally;
            Mailbox = mailbox;
            Clock = new GameClock(cluster.Config.Clock, mailbox);
            // Other shards wait for these, so they queue behind nothing else.
            disconnects = new PlayerBatcher(cluster, mailbox);
        }

        public string Shard => cluster.Config.Shard;

        public Mirror Mirror { get; }

        public Checker Checker { get; }

        public Tally Tally { get; }

        public Mailbox Mailbox { get; }

        public GameClock Clock { get; }

        public UnwrittenStays Unwritten { get; } = new UnwrittenStays();

        /// <summary>The cluster has answered the disconnect of every stay.</summary>
        public bool IsEmpty => Volatile.Read(ref count) == 0;

        public Decider? FindDecider(string? identity) => identity != null && joined.TryGetValue(identity, out var stay) ? stay.Decider : null;

        /// <summary>A player who cannot join gets a stay that has ended, and done or the error hook hears why.</summary>
        public JoinedPlayer Join(Stay id, ConnectOptions? options, Action<Result<Arrival>>? done)
        {
            Mailbox.ThrowIfClosed();
            var stay = new LocalStay(id, options);
            if (done != null) Mailbox.Answer(done, () => stay.Arrived.Task);
            lock (gate)
            {
                try
                {
                    Begin(stay);
                }
                catch (ShardwardenException error)
                {
                    Reject(stay);
                    if (done != null) stay.Arrived.SetException(error);
                    else Mailbox.Report(error);
                }
            }
            return stay.Player!;
        }

        public void Leave(LocalStay stay, bool transfer, Action<Result<string>>? done)
        {
            var answered = Leave(stay, transfer);
            if (done != null) Mailbox.Answer(done, () => answered);
        }

        /// <summary>Ends the stay that the game knows by this id, or returns null if it is not a local one.</summary>
        public Task<string>? TryLeave(Stay id, bool transfer)
        {
            lock (gate)
            {
                joined.TryGetValue(id.Identity, out var current);
                var isCurrent = current != null && (id.Connection.Length == 0 || id.Connection == current.FirstConnection || id == current.Id);
                var stay = isCurrent ? current : Find(id);
                return stay == null ? null : Leave(stay, transfer);
            }
        }

        /// <summary>Hands a joined player's intervals to the store, before a connect that is not local. Returns true if id is the joined stay itself.</summary>
        public bool MakeWayFor(Stay id)
        {
            lock (gate)
            {
                if (!joined.TryGetValue(id.Identity, out var stay)) return false;
                if (stay.Id == id && stay.Departure == null) return true;
                Leave(stay, transfer: true);
                return false;
            }
        }

        public void LeaveAll(bool transfer)
        {
            lock (gate)
            {
                foreach (var stay in joined.Values) Leave(stay, transfer);
            }
        }

        /// <summary>Stops every stay without a word to the cluster.</summary>
        public void Abandon()
        {
            lock (gate)
            {
                timer?.Dispose();
                foreach (var stay in joined.Values) stay.Decider!.End();
            }
        }

        private void Begin(LocalStay stay)
        {
            stay.CheckInput();
            if (Find(stay.Id) != null) throw ShardwardenException.Invalid($"connection {Texts.Quote(stay.FirstConnection)} is that of an earlier stay of this player");
            if (count >= MaxStays) throw new ShardwardenException(ErrorCodes.LimitExceeded, $"{MaxStays} stays are joined, or wait for their disconnect");
            session.Roster.Add(stay.Id, local: true); // messages that were held for the player arrive before the reply
            joined.TryGetValue(stay.Identity, out var replaced);
            replaced?.Decider!.End();
            Equip(stay, Inherit(stay));
            stay.ConnectId = cluster.NewId();
            stay.ArriveBy = Deadline.In(ArriveWithin);
            joined[stay.Identity] = stay;
            Add(stay);
            if (replaced is { Departure: null }) Replace(replaced, stay);
            Watch(stay);
            InTurn(stay, () => stay.MayConnect = true, stay.Arrived.Task);
        }

        private void Replace(LocalStay replaced, LocalStay next)
        {
            var departure = End(replaced, transfer: true);
            if (replaced.IsConnected || !replaced.WasSent)
            {
                departure.IsReplaced = true;
            }
            else
            {
                // Its connect has no answer, and must not land after the next one. Its disconnect goes first and prevents that.
                departure.MaySend = true;
                next.FreshClient = true; // which clears the marks, as a reconnect would have
            }
            Advance(replaced);
        }

        private void Reject(LocalStay stay)
        {
            Equip(stay, new IntervalTable());
            stay.Decider!.End();
            stay.Departure = new Departure("", transfer: false);
            stay.Departure.Answered.SetResult(Outcomes.Stale);
        }

        private void Equip(LocalStay stay, IntervalTable table)
        {
            stay.Decider = new Decider(this, stay, table);
            stay.Player = new JoinedPlayer(this, stay, stay.Decider);
        }

        /// <summary>A player who comes back keeps the intervals that the store has not taken yet, unless they logged out.</summary>
        private IntervalTable Inherit(LocalStay heir)
        {
            var earlier = staysOf.GetValueOrDefault(heir.Identity);
            var last = earlier?.FindLast(stay => stay.Decider != null);
            if (last == null || last.Departure is { Transfer: false }) return new IntervalTable();
            heir.LastLift = last.LastLift;
            heir.InheritedFrom = earlier!.Select(stay => stay.Id.Connection).ToArray();
            return last.Decider!.CopyTable();
        }

        private Task<string> Leave(LocalStay stay, bool transfer)
        {
            lock (gate)
            {
                Unjoin(stay);
                if (stay.Departure != null) return stay.Departure.Answered.Task;
                var departure = End(stay, transfer);
                InTurn(stay, () => departure.MaySend = true, departure.Answered.Task);
                session.Roster.Remove(stay.Id); // only now, so that a hand-back finds the request to wait for
                Advance(stay);
                return departure.Answered.Task;
            }
        }

        /// <summary>The stay stops deciding before anything is handed over.</summary>
        private Departure End(LocalStay stay, bool transfer)
        {
            stay.Decider?.End();
            stay.Resumed?.TrySetResult(true);
            stay.Departure = new Departure(cluster.NewId(), transfer);
            return stay.Departure;
        }

        /// <summary>Allows a request after the player's earlier ones, and has the later ones wait for its answer, within the timeout.</summary>
        private void InTurn(LocalStay stay, Action allow, Task answered)
        {
            var deadline = cluster.NewDeadline();
            session.Lanes.Run(stay.Identity, () =>
            {
                lock (gate)
                {
                    allow();
                    Advance(stay);
                }
                return deadline.WaitFor(answered, cluster.Life);
            });
        }

        private LocalStay? Find(Stay id) => staysOf.GetValueOrDefault(id.Identity)?.Find(stay => stay.Id == id);

        private IEnumerable<LocalStay> Before(LocalStay stay) => staysOf[stay.Identity].TakeWhile(other => other != stay);

        private void Add(LocalStay stay)
        {
            if (!staysOf.TryGetValue(stay.Identity, out var stays)) staysOf[stay.Identity] = stays = new List<LocalStay>(1);
            stays.Add(stay);
            count++;
        }

        private void Unjoin(LocalStay stay)
        {
            if (joined.TryGetValue(stay.Identity, out var current) && current == stay) joined.TryRemove(stay.Identity, out _);
        }
    }
}
