using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// The shard's mission and its players. The game waits for no reply, so the session
    /// keeps each player's requests in order, and all of them apart from a mission's end.
    /// </summary>
    internal sealed class Session
    {
        private const int RequestsAtOnce = 16;
        private const string HeartbeatLane = ""; // which is no identity

        private readonly SemaphoreSlim slots = new SemaphoreSlim(RequestsAtOnce);
        private readonly Cluster cluster;
        private readonly Mailbox mailbox;
        private volatile string mission;

        // Only Beat uses these. A heartbeat keeps its id until it is answered, so that "expired" is not missed.
        private string? beatId;
        private bool mustResume, superseded;

        public Session(Cluster cluster, Mailbox mailbox)
        {
            (this.cluster, this.mailbox) = (cluster, mailbox);
            mission = string.IsNullOrEmpty(cluster.Config.Mission) ? cluster.NewId() : cluster.Config.Mission;
        }

        /// <summary>Raised in the background for a player who could not be connected again.</summary>
        public event Action<Stay>? Lost;

        public Roster Roster { get; } = new Roster();

        public Lanes Lanes { get; } = new Lanes();

        public JsonObject Body(Stay stay) =>
            (Texts.RequiredFault("identity", stay.Identity) ?? Texts.Fault("connection", stay.Connection)) is { } fault
                ? throw ShardwardenException.Invalid(fault)
                : cluster.Body().Add("identity", stay.Identity).Add("connection", stay.Connection);

        /// <summary>Sends a request after the player's earlier ones.</summary>
        public Task<T> Ask<T>(Stay stay, string route, JsonObject body, Func<Json, T> read)
        {
            var deadline = cluster.NewDeadline();
            return Lanes.Run(stay.Identity, async () => read(await Post(route, body, deadline)));
        }

        public Task<Arrival> Connect(Stay stay, ConnectOptions options)
        {
            var deadline = cluster.NewDeadline();
            var body = Body(stay).Add("fresh_client", options.FreshClient).Add("claim", options.Claim).Add("aliases", options.Aliases)
                .Add("request_id", cluster.NewId());
            lock (Roster) // so that the roster and the cluster see one order
            {
                Roster.Add(stay); // messages that were held for the player arrive before the reply
                return Lanes.Run(stay.Identity, async () =>
                {
                    try
                    {
                        var arrival = new Arrival(stay, await Post("/v1/players/connect", body.Add("mission", mission), deadline));
                        if (arrival.Outcome == Outcomes.Stale) Roster.Remove(stay);
                        return arrival;
                    }
                    catch (ShardwardenException error) when (error.Code != ErrorCodes.Unavailable) // which may have taken effect
                    {
                        Roster.Remove(stay);
                        throw;
                    }
                });
            }
        }

        public Task<string> Leave(Stay stay, bool transfer)
        {
            lock (Roster)
            {
                stay = Roster.Complete(stay);
                var body = Body(stay).Add("transfer", transfer).Add("request_id", cluster.NewId());
                var leaving = Ask(stay, "/v1/players/disconnect", body, reply => reply["outcome"].Text);
                Roster.Remove(stay); // only now, so that a hand-back finds the request to wait for
                return leaving;
            }
        }

        public Task<int> FinishMission()
        {
            lock (Roster)
            {
                var finishing = Lanes.RunAlone(async () =>
                {
                    var reply = await cluster.Post("/v1/missions/finish", cluster.Body().Add("mission", mission));
                    mission = cluster.NewId();
                    return reply["cleared"].Int;
                });
                Roster.Clear();
                return finishing;
            }
        }

        /// <summary>Sends a heartbeat, and returns the registry's revision. It does not wait for a lane.</summary>
        public async Task<long> Heartbeat(Deadline deadline)
        {
            var body = cluster.Body().Add("mission", mission).Add("request_id", beatId ??= cluster.NewId());
            var reply = await cluster.Post("/v1/shards/heartbeat", body, deadline);
            beatId = null;
            if (reply["outcome"].Text == "expired")
            {
                mustResume = true;
                mailbox.Report(ErrorCodes.ShardExpired, "the cluster had timed this shard out; connecting its players again");
            }
            else if (reply["superseded"].Bool)
            {
                if (!superseded) mailbox.Report(ErrorCodes.Superseded, "another run of this shard has taken over; do two shards share its name?");
            }
            else if (reply["outcome"].Text == Outcomes.Stale)
            {
                mission = cluster.NewId();
                mailbox.Report(ErrorCodes.MissionFinished, "this shard's mission was finished from elsewhere; going on in a new one");
            }
            superseded = reply["superseded"].Bool;
            return reply["revision"].Long;
        }

        /// <summary>Sends a heartbeat in its turn, and connects the players again if they were timed out.</summary>
        public async Task<long> Beat()
        {
            var revision = await Lanes.Run(HeartbeatLane, () => Heartbeat(cluster.NewDeadline()));
            if (!mustResume) return revision;
            // A few at a time, which leaves the game its share of the slots.
            var stays = Roster.All();
            for (var first = 0; first < stays.Length; first += RequestsAtOnce)
            {
                await Task.WhenAll(stays.Skip(first).Take(RequestsAtOnce).Select(stay => Lanes.Run(stay.Identity, () => Resume(stay))));
            }
            mustResume = false;
            return revision;
        }

        private async Task<bool> Resume(Stay stay)
        {
            if (Roster.Find(stay.Identity) != stay) return false;
            var reply = await Post("/v1/players/connect", Body(stay).Add("mission", mission).Add("resume", true), cluster.NewDeadline());
            if (reply["outcome"].Text == Outcomes.Stale && Roster.Remove(stay)) Lost?.Invoke(stay);
            return true;
        }

        private async Task<Json> Post(string route, JsonObject body, Deadline deadline)
        {
            await slots.WaitAsync(cluster.Life);
            try
            {
                return await cluster.Post(route, body, deadline);
            }
            finally
            {
                slots.Release();
            }
        }
    }
}
