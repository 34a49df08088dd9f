using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class OutageTests : Test
    {
        public void AShardGoesOnDecidingAndCatchesUp()
        {
            var (a, b) = (Start(Config("a", Rig.Get("proxy"))), Start("b"));
            var id = RegisterHourly();
            var free = Register(Directions.ClientToServer);
            var elsewhere = Join(b, "new");
            Decide(elsewhere, id, "before");
            Value<string>(elsewhere.Transfer);
            var resident = Join(a, "resident");
            InjectFault("refuse");
            var newcomer = a.Join(Name("new"));
            var passer = a.Join(Name("passer"));
            PumpUntil(() => newcomer.IsReady && passer.IsReady && Try(resident, free) == "degraded");
            Assert.Items("degraded rate_limited degraded rate_limited", new[] { Try(resident, id), Try(resident, id), Try(newcomer, id), Try(newcomer, id) });
            passer.Transfer();
            var passed = Join(b, "passer");

            Rig.ClearFaults();
            PumpUntil(() => Try(resident, free) == "ok" && Try(newcomer, free) == "ok");
            Assert.Equal(Reasons.RateLimited, Try(newcomer, id, "before"));
            PumpUntil(() => Stored("new")["intervals"].Items.Count == 2 && Stored("resident")["intervals"].Items.Count == 1);
            Assert.True(a.Close(TimeSpan.FromSeconds(30)), "a clean close");
            Assert.True(!passed.HasEnded && Stored("passer")["holder"].Text == Name("b"), "no late connect of a player who has left");
        }

        public void ALateConnectDoesNotDisplaceANewerStay()
        {
            var a = StartBehindRouteProxy("a");
            var b = Start("b");
            InjectFault("route-refuse players/batch");
            var sent = new List<string>();
            var late = a.Join(Name("mover"));
            a.Join(Name("resident"), result => sent.AddRange(result.Value.Send), new ConnectOptions { Claim = new[] { "Loot" } });
            PumpUntil(() => Rig.CountRequests("players/batch", "age_ms") >= 4);
            var newer = Join(b, "mover");
            Rig.ClearFaults();
            PumpUntil(() => late.HasEnded && sent.Count > 0);
            Assert.Equal((false, Name("b"), "Loot"), (newer.HasEnded, Stored("mover")["holder"].Text, sent.Single()));
        }

        public void ALateConnectIsRetriedIfAnOlderStayLooksNewer()
        {
            var a = StartBehindRouteProxy();
            InjectFault("route-refuse players/batch");
            Arrival? arrival = null;
            var player = a.Join(Name("p"), result => arrival = result.Value);
            PumpUntil(() => Rig.CountRequests("players/batch", "age_ms") > 0);
            var older = $"'shard': '{Name("b")}', 'identity': '{Name("p")}', 'connection': 'older'";
            Rig.Post("players/connect", $"{{{older}}}");
            // Hold the reply that starts the client's pause, so that the pause cannot end before the disconnect.
            InjectFault("route-hold players/batch");
            PumpUntil(() => Rig.Ask("route-held") != "0");
            Rig.Post("players/disconnect", $"{{{older}, 'transfer': true}}");
            Rig.ClearFaults();
            PumpUntil(() => arrival != null);
            Assert.Equal((Outcomes.Moved, false), (arrival!.Outcome, player.HasEnded));
        }

        public void ASupersededRunStaysSilentAfterALossOfData()
        {
            var old = StartBehindRouteProxy("a");
            var free = Register(Directions.ClientToServer);
            var player = Join(old, "p");
            var next = Start("a");
            PumpUntil(() => Errors.Any(error => error.Code == ErrorCodes.Superseded));
            Connect(next, "q");
            var syncs = Rig.CountRequests("shards/sync", "cursor");
            InjectFault("lose-data");
            PumpUntil(() => next.ErrorCounts().ContainsKey(ErrorCodes.ShardExpired) && Stored("q")["state"].Text == "connected");
            Assert.True(Rig.CountRequests("shards/sync", "cursor") <= syncs + 1, "no sync but one that was under way");
            Assert.Equal(("degraded", false), (Try(player, free), next.ErrorCounts().ContainsKey(ErrorCodes.Superseded)));
        }

        public void AfterTheStoreHasLostDataEveryStayIsResumed()
        {
            var a = StartBehindRouteProxy("a");
            var b = Start("b");
            var id = RegisterHourly();
            var down = Register(Directions.ServerToClient);
            var received = Listen(a, down);
            var joined = Join(a, "joined");
            var mover = Join(a, "mover");
            Connect(a, "connected");
            Connect(b, "never joins");
            Decide(joined, id);
            InjectFault("route-refuse shards/sync");
            InjectFault("lose-data");
            PumpUntil(() => Errors.Any(error => error.Code == ErrorCodes.ShardExpired) && Stored("never joins")["state"].Text == "connected");
            Connect(b, "mover");
            Rig.ClearFaults();

            PumpUntil(() => mover.HasEnded && Stored("connected")["state"].Text == "connected" && Stored("joined")["intervals"].Items.Count == 1);
            Assert.Equal((Name("b"), Reasons.RateLimited), (Stored("mover")["holder"].Text, Try(joined, id)));
            Assert.True(Rig.CountRequests("players/connect", "age_ms") > 0 && Rig.CountRequests("players/batch", "age_ms") > 0, "the age of both kinds of stay");
            Send(b.Queue(down, Line), To.Players(Name("joined"), Name("connected")), "back");
            PumpUntil(() => received.Count == 2);
            var targets = 0;
            PumpUntil(() => Try(joined, id, $"{targets++ % 4000}") == "ok");
            Assert.Equal(1, a.ErrorCounts()[ErrorCodes.ShardExpired]);
        }

        public void AProgramThatNeverJoinsWorksWithOldNodes()
        {
            var a = StartBehindRouteProxy("a");
            var b = Start("b");
            var across = Register(Directions.ServerToServer);
            var received = Listen(a, across);
            PumpUntil(() => Rig.CountRequests("shards/heartbeat", "checkpoint") > 0 && Rig.CountRequests("messages/receive", "mission") > 0);
            InjectFault("route-old");
            for (var sent = 1; sent <= 3; sent++)
            {
                Send(b.Queue(across, Line), To.Shards(Name("a")), "hello");
                PumpUntil(() => received.Count == sent);
            }
            RegisterThrough(b, a);

            a.Dispose();
            RegisterThrough(b, StartBehindRouteProxy("c"));
            Assert.Equal(0, Rig.CountRequests("messages/receive", "mission"), "new fields from a client that has only met old nodes");
            Assert.Items("", Errors);
        }

        public void JoiningThroughAnOldNodeIsAnOutageThatIsReportedOnce()
        {
            var shard = StartBehindRouteProxy();
            var id = RegisterHourly();
            InjectFault("route-old");
            var players = Enumerable.Range(0, 3).Select(i => shard.Join(Name("p" + i))).ToArray();
            PumpUntil(() => players.All(player => player.IsReady));
            Assert.Equal("degraded", Try(players[0], id));
            var beats = Rig.CountRequests("shards/heartbeat", "mission");
            PumpUntil(() => Rig.CountRequests("shards/sync", "cursor") >= 2 && Rig.CountRequests("shards/heartbeat", "mission") > beats);
            Assert.Items("not_found not_found", Errors.Select(error => error.Code)); // of the sync, and of the connects
            Rig.ClearFaults();
            PumpUntil(() => Stored("p0")["intervals"].Items.Count == 1);
        }

        /// <summary>
        /// Registers an RPC through one client, and waits for the other. That one learns of it only from a successful
        /// heartbeat.
        /// </summary>
        private void RegisterThrough(ShardClient shard, ShardClient other)
        {
            var id = Range.Max - (int)(shard.Revision % 500);
            var rpc = new Definition { Id = id, Name = "Late" + id, Direction = Directions.ClientToServer };
            Value<IReadOnlyList<Change>>(done => shard.Apply(new[] { new ModuleManifest { Name = Module, Rpcs = { rpc } } }, done));
            PumpUntil(() => other.FindDefinition(id) != null);
        }
    }
}
