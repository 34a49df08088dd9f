using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// The shard's mission and its players. The game does not wait for replies, so the session keeps each player's requests in
    /// order, and runs no request at the same time as the finish of a mission.
    /// </summary>
    internal sealed class Session
    {
        private const int RequestsAtOnce = 16;

        private readonly SemaphoreSlim slots = new SemaphoreSlim(RequestsAtOnce);
        private readonly Cluster cluster;
        private readonly CallbackQueue callbacks;
        private volatile string mission;
        private volatile bool superseded;
        private volatile bool finishing;

        public Session(Cluster cluster, CallbackQueue callbacks)
        {
            this.cluster = cluster;
            this.callbacks = callbacks;
            mission = string.IsNullOrEmpty(cluster.Config.Mission) ? cluster.NewId() : cluster.Config.Mission;
        }

        /// <summary>Raised in the background for a player who could not be connected again.</summary>
        public event Action<Stay>? Lost;

        /// <summary>Held while a player arrives or leaves, so that the roster and the cluster see the same order.</summary>
        public object Gate { get; } = new object();

        public string Mission => mission;

        /// <summary>Whether another run has taken over the shard's name. It never turns false again.</summary>
        public bool IsSuperseded => superseded;

        public Roster Roster { get; } = new Roster();

        public KeyedTaskQueue Requests { get; } = new KeyedTaskQueue();

        public JsonObject Body(Stay stay)
        {
            var problem = Texts.ValidateRequired("identity", stay.Identity) ?? Texts.Validate("connection", stay.Connection);
            if (problem != null) throw ShardwardenException.Invalid(problem);
            return cluster.Body().Add("identity", stay.Identity).Add("connection", stay.Connection);
        }

        /// <summary>Sends a request after the player's earlier ones.</summary>
        public Task<T> Send<T>(Stay stay, string route, JsonObject body, Func<Json, T> read)
        {
            var deadline = cluster.NewDeadline();
            return Requests.Run(stay.Identity, async () => read(await InSlot(() => cluster.Post(route, body, deadline))));
        }

        /// <summary>Connects a player. If joined is true, the stay is already a local one, and remains so.</summary>
        public Task<Arrival> Connect(Stay stay, ConnectOptions options, bool joined)
        {
            var deadline = cluster.NewDeadline();
            var body = Body(stay)
                .Add("fresh_client", options.FreshClient)
                .Add("claim", options.Claim)
                .Add("aliases", options.CleanAliases())
                .Add("local", joined)
                .Add("request_id", cluster.NewId());
            lock (Gate)
            {
                Roster.Add(stay, joined); // messages that were held for the player arrive before the reply
                return Requests.Run(stay.Identity, async () =>
                {
                    try
                    {
                        body.Add("mission", mission);
                        var reply = await InSlot(() =>
                        {
                            if (!joined) Roster.NoteSent(stay);
                            return cluster.Post("/v1/players/connect", body, deadline);
                        });
                        var arrival = new Arrival(stay, reply);
                        if (arrival.Outcome == Outcomes.Stale) Roster.Remove(stay);
                        return arrival;
                    }
                    catch (ShardwardenException error) when (!error.IsTemporary) // after unavailable, the connect may have taken effect
                    {
                        Roster.Remove(stay);
                        throw;
                    }
                });
            }
        }

        public Task<string> Leave(Stay stay, bool transfer)
        {
            lock (Gate)
            {
                stay = Roster.Complete(stay);
                var body = Body(stay).Add("transfer", transfer).Add("request_id", cluster.NewId());
                var leaving = Send(stay, "/v1/players/disconnect", body, reply => reply["outcome"].Text);
                Roster.Remove(stay); // after the request is queued, so that a hand-back waits for it
                return leaving;
            }
        }

        public Task<int> FinishMission()
        {
            lock (Gate)
            {
                var finished = Requests.RunExclusive(Finish);
                Roster.Clear();
                return finished;
            }
        }

        /// <summary>
        /// Acts on a node's report that a mission is stale or superseded. It ignores a mission that this client has finished
        /// itself.
        /// </summary>
        public void UpdateMission(string named, bool isStale, bool isSuperseded)
        {
            lock (Gate)
            {
                if (superseded || finishing || named != mission) return;
                if (isSuperseded) callbacks.Report(ErrorCodes.Superseded, "another run of this shard has taken over; do two shards share its name?");
                superseded = isSuperseded;
                if (isSuperseded || !isStale) return;
                mission = cluster.NewId();
                callbacks.Report(ErrorCodes.MissionFinished, "this shard's mission was finished from elsewhere; going on in a new one");
            }
        }

        /// <summary>Reconnects the stays that are not local. It retries until the cluster has answered for each.</summary>
        public async Task ResumeAll()
        {
            // A few at a time, so that the game's own requests get slots too.
            var stays = Roster.Connected();
            for (var first = 0; first < stays.Length; first += RequestsAtOnce)
            {
                await Task.WhenAll(stays.Skip(first).Take(RequestsAtOnce).Select(one => KeepResuming(one.Stay, one.ConnectedAt)));
            }
        }

        private async Task<int> Finish()
        {
            finishing = true;
            try
            {
                var reply = await cluster.Post("/v1/missions/finish", cluster.Body().Add("mission", mission));
                mission = cluster.NewId();
                return reply["cleared"].Int;
            }
            finally
            {
                finishing = false;
            }
        }

        private async Task KeepResuming(Stay stay, TimeSpan connectedAt)
        {
            while (true)
            {
                try
                {
                    await Requests.Run(stay.Identity, () => Resume(stay, connectedAt));
                    return;
                }
                catch (ShardwardenException error)
                {
                    callbacks.ReportOnce("connecting a player again", error);
                    if (!error.IsTemporary) return;
                }
            }
        }

        private async Task<bool> Resume(Stay stay, TimeSpan connectedAt)
        {
            if (Roster.Find(stay.Identity) != stay) return false;
            JsonObject Write(bool withNewFields) =>
                Body(stay).Add("mission", mission).Add("resume", true).Add("age_ms", withNewFields ? Deadline.MsSince(connectedAt) : 0);
            var reply = await InSlot(() => cluster.PostToAnyVersion("/v1/players/connect", Write, cluster.SupportsLocalStays, cluster.NewDeadline()));
            if (reply["outcome"].Text != Outcomes.Stale) return true;
            if (Roster.Remove(stay)) Lost?.Invoke(stay);
            return true;
        }

        private async Task<Json> InSlot(Func<Task<Json>> request)
        {
            await slots.WaitAsync(cluster.Stopping);
            try
            {
                return await request();
            }
            finally
            {
                slots.Release();
            }
        }
    }
}
