using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class OutageTests : Test
    {
        public void AShardGoesOnDecidingAndCatchesUp()
        {
            var (a, b) = (Start(Config("a", Rig.Fact("proxy"))), Start("b"));
            var id = RegisterHourly();
            var free = Register(Directions.ClientToServer);
            var elsewhere = Join(b, "new");
            Decide(elsewhere, id, "before");
            Value<string>(elsewhere.Transfer);
            var resident = Join(a, "resident");
            Fault("refuse");
            var newcomer = a.Join(Name("new"));
            var passer = a.Join(Name("passer"));
            Until(() => newcomer.IsReady && passer.IsReady && Try(resident, free) == "degraded");
            Assert.Items("degraded rate_limited degraded rate_limited", new[] { Try(resident, id), Try(resident, id), Try(newcomer, id), Try(newcomer, id) });
            passer.Transfer();
            var passed = Join(b, "passer");

            Rig.Ask("mend");
            Until(() => Try(resident, free) == "ok" && Try(newcomer, free) == "ok");
            Assert.Equal(Reasons.RateLimited, Try(newcomer, id, "before"));
            Until(() => Stored("new")["intervals"].Items.Count == 2 && Stored("resident")["intervals"].Items.Count == 1);
            Assert.True(a.Close(TimeSpan.FromSeconds(30)), "a clean close");
            Assert.True(!passed.HasEnded && Stored("passer")["holder"].Text == Name("b"), "no late connect of a player who has left");
        }

        public void ALateConnectTakesThePlayerFromNoNewerStay()
        {
            var (a, b) = (StartBehindFront("a"), Start("b"));
            Fault("front-refuse players/batch");
            var sent = new List<string>();
            var late = a.Join(Name("mover"));
            a.Join(Name("resident"), result => sent.AddRange(result.Value.Send), new ConnectOptions { Claim = new[] { "Loot" } });
            Until(() => Rig.Seen("players/batch", "age_ms") >= 4);
            var newer = Join(b, "mover");
            Rig.Ask("mend");
            Until(() => late.HasEnded && sent.Count > 0);
            Assert.Equal((false, Name("b"), "Loot"), (newer.HasEnded, Stored("mover")["holder"].Text, sent.Single()));
        }

        public void ALateConnectOutlastsAnOlderStayThatSeemsNewer()
        {
            var a = StartBehindFront();
            Fault("front-refuse players/batch");
            Arrival? arrival = null;
            var player = a.Join(Name("p"), result => arrival = result.Value);
            Until(() => Rig.Seen("players/batch", "age_ms") > 0);
            var older = $"'shard': '{Name("b")}', 'identity': '{Name("p")}', 'connection': 'older'";
            Rig.Post("players/connect", $"{{{older}}}");
            // The pause cannot end before the disconnect, because the reply that begins it is held.
            Fault("front-hold players/batch");
            Until(() => Rig.Ask("front-held") != "0");
            Rig.Post("players/disconnect", $"{{{older}, 'transfer': true}}");
            Rig.Ask("mend");
            Until(() => arrival != null);
            Assert.Equal((Outcomes.Moved, false), (arrival!.Outcome, player.HasEnded));
        }

        public void ASupersededRunStaysSilentAfterALossOfData()
        {
            var old = StartBehindFront("a");
            var free = Register(Directions.ClientToServer);
            var player = Join(old, "p");
            var next = Start("a");
            Until(() => Errors.Any(error => error.Code == ErrorCodes.Superseded));
            Connect(next, "q");
            var syncs = Rig.Seen("shards/sync", "cursor");
            Fault("lose-data");
            Until(() => next.ErrorCounts().ContainsKey(ErrorCodes.ShardExpired) && Stored("q")["state"].Text == "connected");
            Assert.True(Rig.Seen("shards/sync", "cursor") <= syncs + 1, "no sync but one that was under way");
            Assert.Equal(("degraded", false), (Try(player, free), next.ErrorCounts().ContainsKey(ErrorCodes.Superseded)));
        }

        public void AfterTheStoreHasLostDataEveryStayIsResumed()
        {
            var (a, b) = (StartBehindFront("a"), Start("b"));
            var id = RegisterHourly();
            var down = Register(Directions.ServerToClient);
            var heard = Listen(a, down);
            var joined = Join(a, "joined");
            var mover = Join(a, "mover");
            Connect(a, "connected");
            Connect(b, "never joins");
            Decide(joined, id);
            Fault("front-refuse shards/sync");
            Fault("lose-data");
            Until(() => Errors.Any(error => error.Code == ErrorCodes.ShardExpired) && Stored("never joins")["state"].Text == "connected");
            Connect(b, "mover");
            Rig.Ask("mend");

            Until(() => mover.HasEnded && Stored("connected")["state"].Text == "connected" && Stored("joined")["intervals"].Items.Count == 1);
            Assert.Equal((Name("b"), Reasons.RateLimited), (Stored("mover")["holder"].Text, Try(joined, id)));
            Assert.True(Rig.Seen("players/connect", "age_ms") > 0 && Rig.Seen("players/batch", "age_ms") > 0, "the age of both kinds of stay");
            Send(b.Queue(down, Line), To.Players(Name("joined"), Name("connected")), "back");
            Until(() => heard.Count == 2);
            var targets = 0;
            Until(() => Try(joined, id, $"{targets++ % 4000}") == "ok");
            Assert.Equal(1, a.ErrorCounts()[ErrorCodes.ShardExpired]);
        }

        public void AProgramThatNeverJoinsWorksWithOldNodes()
        {
            var (a, b) = (StartBehindFront("a"), Start("b"));
            var across = Register(Directions.ServerToServer);
            var heard = Listen(a, across);
            Until(() => Rig.Seen("shards/heartbeat", "checkpoint") > 0 && Rig.Seen("messages/receive", "mission") > 0);
            Fault("front-old");
            for (var sent = 1; sent <= 3; sent++)
            {
                Send(b.Queue(across, Line), To.Shards(Name("a")), "hello");
                Until(() => heard.Count == sent);
            }
            RegisterThrough(b, a);

            a.Dispose();
            RegisterThrough(b, StartBehindFront("c"));
            Assert.Equal(0, Rig.Seen("messages/receive", "mission"), "new fields from a client that has only met old nodes");
            Assert.Items("", Errors);
        }

        public void JoiningThroughAnOldNodeIsAnOutageThatIsReportedOnce()
        {
            var shard = StartBehindFront();
            var id = RegisterHourly();
            Fault("front-old");
            var players = Enumerable.Range(0, 3).Select(i => shard.Join(Name("p" + i))).ToArray();
            Until(() => players.All(player => player.IsReady));
            Assert.Equal("degraded", Try(players[0], id));
            var beats = Rig.Seen("shards/heartbeat", "mission");
            Until(() => Rig.Seen("shards/sync", "cursor") >= 2 && Rig.Seen("shards/heartbeat", "mission") > beats);
            Assert.Items("not_found not_found", Errors.Select(error => error.Code)); // of the sync, and of the connects
            Rig.Ask("mend");
            Until(() => Stored("p0")["intervals"].Items.Count == 1);
        }

        /// <summary>The other client hears of the RPC only by a heartbeat that succeeds.</summary>
        private void RegisterThrough(ShardClient shard, ShardClient other)
        {
            var id = Range.Max - (int)(shard.Revision % 500);
            var rpc = new Definition { Id = id, Name = "Late" + id, Direction = Directions.ClientToServer };
            Value<IReadOnlyList<Change>>(done => shard.Apply(new[] { new ModuleManifest { Name = Module, Rpcs = { rpc } } }, done));
            Until(() => other.FindDefinition(id) != null);
        }
    }
}
