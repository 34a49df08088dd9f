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

        private readonly SemaphoreSlim slots = new SemaphoreSlim(RequestsAtOnce);
        private readonly Cluster cluster;
        private readonly Mailbox mailbox;
        private volatile string mission;
        private volatile bool superseded;
        private volatile bool finishing;

        public Session(Cluster cluster, Mailbox mailbox)
        {
            (this.cluster, this.mailbox) = (cluster, mailbox);
            mission = string.IsNullOrEmpty(cluster.Config.Mission) ? cluster.NewId() : cluster.Config.Mission;
        }

        /// <summary>Raised in the background for a player who could not be connected again.</summary>
        public event Action<Stay>? Lost;

        /// <summary>Held while a player comes or goes, so that the roster and the cluster see one order.</summary>
        public object Gate { get; } = new object();

        public string Mission => mission;

        /// <summary>Another run has taken over the shard's name. That is for good.</summary>
        public bool IsSuperseded => superseded;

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
            return Lanes.Run(stay.Identity, async () => read(await InSlot(() => cluster.Post(route, body, deadline))));
        }

        /// <summary>joined says that the stay is a local one already, and stays so.</summary>
        public Task<Arrival> Connect(Stay stay, ConnectOptions options, bool joined)
        {
            var deadline = cluster.NewDeadline();
            var body = Body(stay).Add("fresh_client", options.FreshClient).Add("claim", options.Claim).Add("aliases", options.Aliases)
                .Add("local", joined).Add("request_id", cluster.NewId());
            lock (Gate)
            {
                Roster.Add(stay, joined); // messages that were held for the player arrive before the reply
                return Lanes.Run(stay.Identity, async () =>
                {
                    try
                    {
                        body.Add("mission", mission);
                        var arrival = new Arrival(stay, await InSlot(() =>
                        {
                            if (!joined) Roster.NoteSent(stay);
                            return cluster.Post("/v1/players/connect", body, deadline);
                        }));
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
            lock (Gate)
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
            lock (Gate)
            {
                var finished = Lanes.RunAlone(Finish);
                Roster.Clear();
                return finished;
            }
        }

        /// <summary>Acts on what a node says of the mission that a request named, unless this client has ended that mission itself.</summary>
        public void HearOfMission(string named, bool isStale, bool isSuperseded)
        {
            lock (Gate)
            {
                if (superseded || finishing || named != mission) return;
                if (isSuperseded) mailbox.Report(ErrorCodes.Superseded, "another run of this shard has taken over; do two shards share its name?");
                superseded = isSuperseded;
                if (isSuperseded || !isStale) return;
                mission = cluster.NewId();
                mailbox.Report(ErrorCodes.MissionFinished, "this shard's mission was finished from elsewhere; going on in a new one");
            }
        }

        /// <summary>Connects the stays that are not local again. It goes on trying until the cluster has answered for each.</summary>
        public async Task ResumeAll()
        {
            // A few at a time, which leaves the game its share of the slots.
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
                    await Lanes.Run(stay.Identity, () => Resume(stay, connectedAt));
                    return;
                }
                catch (ShardwardenException error)
                {
                    mailbox.ReportOnce("connecting a player again", error);
                    if (!error.IsTemporary) return;
                }
            }
        }

        private async Task<bool> Resume(Stay stay, TimeSpan connectedAt)
        {
            if (Roster.Find(stay.Identity) != stay) return false;
            JsonObject Write(bool withNewFields) =>
                Body(stay).Add("mission", mission).Add("resume", true).Add("age_ms", withNewFields ? Deadline.MsSince(connectedAt) : 0);
            var reply = await InSlot(() => cluster.PostToAnyVersion("/v1/players/connect", Write, cluster.KnowsLocalStays, cluster.NewDeadline()));
            if (reply["outcome"].Text == Outcomes.Stale && Roster.Remove(stay)) Lost?.Invoke(stay);
            return true;
        }

        private async Task<Json> InSlot(Func<Task<Json>> request)
        {
            await slots.WaitAsync(cluster.Life);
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
