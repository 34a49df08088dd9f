using System;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Tells the cluster that the shard is alive, and acts on the answer. From the first join on it does
    /// so by sync: a long poll, which also brings recalls and lifts. Nothing in that loop waits for other work.
    /// </summary>
    internal sealed class Heartbeat
    {
        private const string Lane = ""; // which is no identity

        private static readonly TimeSpan LongestPoll = TimeSpan.FromSeconds(8), DegradedAfter = TimeSpan.FromSeconds(3);

        // A sync that is not answered "alive" returns at once.
        private static readonly TimeSpan PauseUnlessAlive = TimeSpan.FromMilliseconds(200);

        private readonly Backoff backoff = new Backoff();
        private readonly Cluster cluster;
        private readonly Session session;
        private readonly LocalStays stays;
        private readonly Mirror mirror;
        private readonly Mailbox mailbox;

        // Both are kept until the reply is acted on, so that "expired" is never missed.
        private string? requestId;
        private string checkpoint = "";

        private (Task Done, string Checkpoint)? resume;
        private Task refresh = Task.CompletedTask;
        private string cursor = "0";
        private Stay[] finished = Array.Empty<Stay>();
        private bool isFailing;

        public Heartbeat(Cluster cluster, Session session, LocalStays stays, Mirror mirror, Mailbox mailbox)
        {
            this.cluster = cluster;
            this.session = session;
            this.stays = stays;
            this.mirror = mirror;
            this.mailbox = mailbox;
        }

        /// <summary>Sends one heartbeat, unless the run is superseded. It does not wait for a lane.</summary>
        public async Task<bool> Beat(Deadline deadline)
        {
            if (session.IsSuperseded) return false;
            var mission = BeginRequest();
            JsonObject Write(bool withNewFields) => Body(mission).Add("checkpoint", withNewFields ? checkpoint : null);
            Hear(await cluster.PostToAnyVersion("/v1/shards/heartbeat", Write, checkpoint.Length > 0, deadline), mission);
            return true;
        }

        /// <summary>A superseded run falls silent: a store that has lost its data would take it for the newer one.</summary>
        public async Task KeepBeating()
        {
            while (!await Deadline.In(cluster.Config.HeartbeatInterval).WaitFor(stays.FirstJoin, cluster.Life)) await BeatInTurn();
            while (!session.IsSuperseded)
            {
                try
                {
                    await Sync();
                }
                catch (Exception error)
                {
                    await Recover(ShardwardenException.From(error));
                }
            }
        }

        private static Stay ReadStay(Json json) => new Stay(json["identity"].Text, json["connection"].Text);

        private async Task BeatInTurn()
        {
            try
            {
                await session.Lanes.Run(Lane, () => Beat(cluster.NewDeadline()));
            }
            catch (Exception error)
            {
                mailbox.Report("a heartbeat", error);
            }
        }

        private async Task Sync()
        {
            var wait = cluster.Config.HeartbeatInterval < LongestPoll ? cluster.Config.HeartbeatInterval : LongestPoll;
            if (isFailing || finished.Length > 0) wait = TimeSpan.Zero;
            if (!isFailing) stays.ExpectSyncBy(Deadline.In(wait + DegradedAfter));
            var mission = BeginRequest();
            var body = Body(mission).Add("checkpoint", checkpoint).Add("cursor", cursor).Add("wait_ms", (long)wait.TotalMilliseconds);
            var reply = await cluster.PostOnce("/v1/shards/sync", body, slowBy: wait);
            Obey(reply, mission);
            isFailing = false;
            backoff.Reset();
            stays.ExpectSyncBy(Deadline.In(DegradedAfter));
            if (reply["outcome"].Text != "alive") await Task.Delay(PauseUnlessAlive, cluster.Life);
        }

        private void Obey(Json reply, string mission)
        {
            // Lifts come first, so that neither a resume nor a hand-over brings back what was lifted.
            foreach (var lift in reply["lifts"].Items) stays.Lift(ReadStay(lift), lift["number"].Long, lift["rpc_id"].Int, lift["target_id"].Text);
            Hear(reply, mission);
            var recalls = reply["recalls"].Items.ToLookup(recall => recall["finished"].Bool, ReadStay);
            foreach (var stay in recalls[false]) stays.Recall(stay);
            // These waited for one more sync, which has told whether the mission that they resume in is over.
            foreach (var stay in finished.Where(_ => !session.IsSuperseded)) stays.Renew(stay);
            finished = recalls[true].Except(finished).ToArray();
            if (!reply["cursor"].IsZero) cursor = reply["cursor"].Text;
        }

        private async Task Recover(ShardwardenException error)
        {
            if (!isFailing) stays.ExpectSyncWithin(DegradedAfter);
            // One failure is no news: the next try goes to another node.
            if (stays.IsOutOfTouch || !error.IsTemporary) mailbox.ReportOnce("a sync", error);
            isFailing = true;
            var pause = backoff.After(error);
            if (error.IsTemporary)
            {
                await Task.Delay(pause, cluster.Life);
                return;
            }
            // A node that is too old to sync must still hear that the shard is alive.
            var retryAt = Deadline.In(pause);
            while (!retryAt.Passed)
            {
                await BeatInTurn();
                await Task.Delay(cluster.Config.HeartbeatInterval < pause ? cluster.Config.HeartbeatInterval : pause, cluster.Life);
            }
        }

        /// <summary>Returns the mission that the request speaks for.</summary>
        private string BeginRequest()
        {
            if (resume is { Done: { IsCompleted: true } } done)
            {
                checkpoint = done.Checkpoint;
                requestId = null;
                resume = null;
            }
            requestId ??= cluster.NewId();
            return session.Mission;
        }

        private JsonObject Body(string mission) => cluster.Body().Add("mission", mission).Add("request_id", requestId);

        private void Hear(Json reply, string mission)
        {
            var next = reply["checkpoint"].Text;
            var outcome = reply["outcome"].Text;
            cluster.KnowsLocalStays = next.Length > 0;
            Follow(reply["revision"].Long);
            if (outcome == "expired")
            {
                resume ??= (Resume(), next);
                return;
            }
            session.HearOfMission(mission, outcome == Outcomes.Stale, reply["superseded"].Bool);
            if (resume != null) return;
            requestId = null;
            if (next.Length > 0) checkpoint = next;
        }

        private Task Resume()
        {
            mailbox.Report(ErrorCodes.ShardExpired, "the cluster had timed this shard out, or has lost data; connecting its players again");
            return Task.WhenAll(stays.ResumeAll(), session.ResumeAll());
        }

        private void Follow(long revision)
        {
            if (revision != mirror.Revision && refresh.IsCompleted) refresh = Refresh(revision);
        }

        private async Task Refresh(long revision)
        {
            try
            {
                await mirror.Follow(revision);
            }
            catch (Exception error)
            {
                mailbox.Report("reading the registry", error);
            }
        }
    }
}
