using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    /// <summary>How joined players work with the rest of the API, and with operators' lifts and mission finishes.</summary>
    internal sealed class JoinTests : Test
    {
        public void TheRestOfTheApiWorksForAJoinedPlayer()
        {
            var (a, b) = (Start("a"), Start("b"));
            var rated = RegisterHourly();
            var down = Register(Directions.ServerToClient);
            var received = Listen(a, down);
            var sent = new List<string>();
            var player = a.Join(Name("p"), result => sent.AddRange(result.Value.Send), new ConnectOptions { Claim = new[] { "Loot" } });
            Assert.True(Value<Claim>(done => a.Claim(player.Stay, "Map", done)).Won, "a claim that follows the connect");
            Assert.Items("Loot", sent);
            Send(b.Queue(down, Line), To.Players(Name("p")), "hello");
            PumpUntil(() => received.Count > 0);

            Assert.Items("ok rate_limited", new[] { Describe(Check(a, CallOf(rated, Name("p")))), Try(player, rated) });
            Assert.True(a.TryCheck(CallOf(Range.Max, Name("p")), out var verdict) && verdict.Reason == Reasons.Unregistered, "unregistered at once");
            Assert.True(player.TryCheck(CallOf(rated, Name("q")), out verdict) && verdict.Reason == Reasons.InvalidCall, "no call of another player");
            Assert.Equal(Outcomes.InTransit, Value<string>(done => a.Transfer(new Stay(Name("p")), done)));
            Assert.True(player.HasEnded, "that the stay has ended");
            Assert.Items("", Errors);
        }

        public void ConnectGivesAJoinedPlayersIntervalsToTheStore()
        {
            var shard = Start();
            var id = RegisterHourly();
            var player = Join(shard, "p");
            Decide(player, id);
            Connect(shard, "p");
            Assert.True(player.HasEnded && !shard.TryCheck(CallOf(id, Name("p")), out _), "that the store decides");
            Assert.Equal(Reasons.RateLimited, Check(shard, CallOf(id, Name("p"))).Reason);
            Assert.Equal(Reasons.RateLimited, Try(Join(shard, "p"), id));
        }

        public void AStayThatEndsAtOnceKeepsItsRequestsInOrder()
        {
            var shard = Start();
            var outcomes = new List<string>();
            var player = shard.Join(Name("p"), result => outcomes.Add(result.Value.Outcome));
            shard.MarkSent(player.Stay, "Loot");
            player.Transfer(result => outcomes.Add(result.Value));
            PumpUntil(() => outcomes.Count == 2);
            Assert.Items("new in_transit Loot", outcomes.Concat(Stored("p")["marks"].Texts));
        }

        public void BadInputEndsOnlyItsOwnStay()
        {
            var shard = Start();
            var id = RegisterHourly();
            JoinedPlayer bad = null!;
            Assert.Contains("identity is required", Await<Result<Arrival>>(done => shard.Join("", done)).Error?.Message);
            var options = new ConnectOptions { Claim = new[] { "\ud800" } };
            Assert.Contains("claim", Await<Result<Arrival>>(done => bad = shard.Join(Name("p"), done, options)).Error?.Message);
            Assert.Equal((Reasons.NotHolder, Outcomes.Stale), (Try(bad, id), Value<string>(bad.Leave)));

            var names = Enumerable.Range(0, 1025).Select(i => "name" + i).ToArray();
            var good = Join(shard, "q");
            Assert.Contains("claim has 1025 entries", Refusal(new ConnectOptions { Claim = names }));
            Assert.Contains("claim is required", Refusal(new ConnectOptions { Claim = new[] { "" } }));
            Assert.Equal("ok", Try(good, id));

            string? Refusal(ConnectOptions wrong) => Await<Result<Arrival>>(done => shard.Join(Name("q"), done, wrong)).Error?.Message;
        }

        public void ALiftFromBeforeAReconnectIsNotAppliedAgain()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = RegisterHourly();
            var player = Join(a, "p");
            Decide(player, id, "x");
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'rpc': '{id}', 'target_id': 'x'}}");
            WaitUntil(() => Decide(player, id, "x").Accepted);
            player = Join(a, "p");
            Decide(player, id, "y");
            PumpUntil(() => Stored("p")["intervals"].Items.Count == 2);
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'rpc': '{id}', 'target_id': 'y'}}");
            WaitUntil(() => Decide(player, id, "y").Accepted);
            Assert.Equal(Reasons.RateLimited, Try(player, id, "x"));
            Assert.Equal(Reasons.RateLimited, Try(Join(b, "p"), id, "x"));
        }

        public void ALiftReachesTheHolderAndStaysLifted()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = RegisterHourly();
            var probe = RegisterHourly();
            var player = Join(a, "p");
            Assert.Items("ok ok ok ok", new[] { Try(player, id, "x"), Try(player, id, "y"), Try(player, id, "z"), Try(player, probe) });
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'rpc': '{id}', 'target_id': 'x'}}");
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'rpc': '{id}', 'target_id': 'y'}}");
            WaitUntil(() => Decide(player, id, "y").Accepted);
            player = Join(b, "p");
            Assert.Items("ok rate_limited rate_limited rate_limited", new[] { Try(player, id, "x"), Try(player, id, "y"), Try(player, id, "z"), Try(player, probe) });
        }

        public void ALiftTakesOnlyItsKey()
        {
            var shard = Start("a");
            var id = RegisterHourly();
            var player = Join(shard, "p");
            Assert.Items("ok ok ok", new[] { Try(player, id), Try(player, id, "x"), Try(player, id, "y") });
            void Lift(string key) => Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'rpc': '{id}', {key}}}");
            Lift("'target_id': 'x', 'method': 'Open'");
            Lift($"'target_id': 'y', 'shard': '{Name("a")}'");
            Lift("'no_target': true, 'method': '', 'shard': ''");
            WaitUntil(() => Decide(player, id).Accepted);
            Assert.Items("rate_limited rate_limited", new[] { Try(player, id, "x"), Try(player, id, "y") });
        }

        public void AReplyFromBeforeALiftDoesNotUndoIt()
        {
            var a = StartBehindRouteProxy("a");
            var b = Start("b");
            var id = RegisterHourly();
            var first = Join(b, "p");
            Decide(first, id);
            Value<string>(first.Transfer);
            InjectFault("route-hold players/batch");
            var arrived = false;
            var player = a.Join(Name("p"), _ => arrived = true);
            PumpUntil(() => Stored("p")["holder"].Text == Name("a"));
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'all_intervals': true}}");
            var syncs = Rig.CountRequests("shards/sync", "cursor");
            PumpUntil(() => Rig.CountRequests("shards/sync", "cursor") >= syncs + 2);
            Rig.ClearFaults();
            PumpUntil(() => arrived);
            Assert.True(Decide(player, id).Accepted, "accepted");
        }

        public void FinishingTheMissionEndsEveryStay()
        {
            var shard = Start();
            var id = RegisterHourly();
            var players = new[] { Join(shard, "p"), Join(shard, "q") };
            Decide(players[0], id);
            Assert.Equal(2, Value<int>(shard.FinishMission));
            Assert.True(players.All(player => player.HasEnded), "that they have ended");
            Assert.Equal("ok", Try(Join(shard, "p"), id));
            Assert.Items("", Errors);
        }

        public void PlayersOutliveAMissionThatIsFinishedFromElsewhere()
        {
            var shard = Start();
            var id = RegisterHourly();
            var player = Join(shard, "p");
            var first = player.Stay;
            Decide(player, id);
            Rig.Post("missions/finish", $"{{'shard': '{Name("a")}'}}");
            PumpUntil(() => player.Stay != first && Stored("p")["connection"].Text == player.Stay.Connection);
            Assert.True(Decide(player, id).Accepted, "an empty table");
            Assert.Equal(Outcomes.Cleared, Value<string>(done => shard.Disconnect(first, done)));
        }

        public void ASupersededRunLeavesTheInboxToTheNextAndIsDegraded()
        {
            var (old, sender) = (Start("a"), Start("b"));
            var across = Register(Directions.ServerToServer);
            var rated = RegisterHourly();
            var player = Join(old, "p");
            var receivedByOld = Listen(old, across);
            var received = Listen(Start("a"), across);
            PumpUntil(() => Errors.Any(error => error.Code == ErrorCodes.Superseded));
            for (var i = 0; i < 20; i++) Send(sender.Queue(across, Line), To.Shards(Name("a")), $"{i}");
            PumpUntil(() => received.Count == 20);
            Assert.Items("", receivedByOld);
            var targets = 0;
            PumpUntil(() => Try(player, rated, $"{targets++ % 4000}") == "degraded");
        }
    }
}
