using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class PlayerTests : Test
    {
        public void MarksFollowAMoveAndGoWithADisconnect()
        {
            var (a, b) = (Start("a"), Start("b"));
            var options = new ConnectOptions { Claim = new[] { "Loot" } };
            var first = Value<Arrival>(done => a.Connect(Name("p"), done, options));
            Assert.Equal((Outcomes.New, "Loot"), (first.Outcome, first.Send.Single()));
            Assert.Equal(Outcomes.InTransit, Value<string>(done => a.Transfer(first.Stay, done)));
            var second = Value<Arrival>(done => b.Connect(Name("p"), done, options));
            Assert.Equal((Outcomes.Moved, 0), (second.Outcome, second.Send.Count));
            Assert.True(Value<Claim>(done => a.Claim(first.Stay, "Map", done)).Stale, "a claim of the old stay is stale");
            Assert.Equal(Outcomes.Cleared, Value<string>(done => b.Disconnect(new Stay(Name("p")), done)));
            Assert.Items("Loot", Value<Arrival>(done => a.Connect(Name("p"), done, options)).Send);
        }

        public void MarksAreSetAndTakenBack()
        {
            var shard = Start();
            var stay = Connect(shard, "p");
            bool Due() => Value<bool>(done => shard.ShouldSend(stay, "Loot", done));
            var claim = Value<Claim>(done => shard.Claim(stay, "Loot", done));
            Assert.Equal((true, false, false), (claim.Won, Value<Claim>(done => shard.Claim(stay, "Loot", done)).Won, Due()));
            shard.Release(claim);
            Assert.True(Due(), "due after a release");
            shard.MarkSent(stay, "Loot");
            Assert.True(!Due(), "not due once sent");
            shard.Unmark(stay, "Loot");

            Assert.Equal(ErrorCodes.CallbackThrew, Await<Result<bool>>(done => shard.SendOnce(stay, "Loot", () => throw new TimeoutException(), done)).Error?.Code);
            var sends = 0;
            for (var i = 0; i < 3; i++) Assert.Equal(i == 0, Value<bool>(done => shard.SendOnce(stay, "Loot", () => sends++, done)));
            Assert.Equal((1, 0), (sends, Errors.Count));
        }

        public void RequestsKeepTheirOrderWithoutWaiting()
        {
            var shard = Open(Config("a"));
            var outcomes = new List<string>();
            for (var i = 0; i < 20; i++)
            {
                shard.Disconnect(shard.Connect(Name("p"), result => outcomes.Add(result.Value.Outcome)), result => outcomes.Add(result.Value));
                shard.Connect(Name("q" + i));
            }
            shard.FinishMission(result => outcomes.Add("finished:" + result.Value));
            var later = Value<Arrival>(done => shard.Connect(Name("p"), done));
            Assert.Items(string.Concat(Enumerable.Repeat("new cleared ", 20)) + "finished:20", outcomes);
            Assert.Equal((Outcomes.New, 1), (later.Outcome, Value<int>(shard.FinishMission)));
            Assert.Items("", Errors);
        }

        public void AnErrorNamesTheInvalidField()
        {
            var shard = Start();
            Assert.Contains("identity is required", Await<Result<Arrival>>(done => shard.Connect("", done)).Error?.Message);
            Assert.Contains("identity is not valid", Await<Result<Arrival>>(done => shard.Connect("\ud800", done)).Error?.Message);
            Assert.Contains("module", Await<Result<Claim>>(done => shard.Claim(new Stay("p"), "", done)).Error?.Message);
        }

        public void OperatorsFindAPlayerByAlias()
        {
            var shard = Start();
            Value<Arrival>(done => shard.Connect(Name("p"), done, new ConnectOptions { Aliases = new[] { Name("Ann") } }));
            PumpUntil(() => Rig.Post("players/get", $"{{'player': '{Name("Ann")}'}}")["players"].Items.Any(player => player["identity"].Text == Name("p")));
        }

        public void NoAliasFailsAConnectOrAJoin()
        {
            var shard = Start();
            var aliases = new[] { null!, "", "hi \ud83d", "a" + new string('\u00e9', 200), "3", "4", "5", "6", "7", "8", "9" };
            var options = new ConnectOptions { Aliases = aliases };
            Value<Arrival>(done => shard.Connect(Name("p"), done, options));
            Value<Arrival>(done => shard.Join(Name("q"), done, options));
            var kept = new[] { "hi \ufffd", "a" + new string('\u00e9', 127), "3", "4", "5", "6", "7", "8" };
            PumpUntil(() => HasThem("p") && HasThem("q"));

            bool HasThem(string player) => Rig.Post("players/get", $"{{'player': '{Name(player)}'}}")["players"].Items
                .Any(found => found["aliases"].Texts.Length == kept.Length && !kept.Except(found["aliases"].Texts).Any());
        }

        public void AfterATimeoutPlayersAreResumedUnlessTheyMovedOn()
        {
            var (a, b) = (Start(Config("a", Rig.Get("short-timeout-proxy"))), Start(Config("b", Rig.Get("short-timeout"))));
            var stayer = Connect(a, "stayer");
            var mover = Connect(a, "mover");
            var moved = new List<Stay>();
            a.PlayerMoved += (stay, _) => moved.Add(stay);
            bool HeldByAnother() => Rig.Post("marks/should-send", $"{{'shard': 'x', 'identity': '{stayer.Identity}', 'module': 'M'}}", Rig.Get("short-timeout"))["stale"].Bool;
            Assert.True(HeldByAnother(), "connected");
            InjectFault("refuse");
            PumpUntil(() => !HeldByAnother());
            var there = Connect(b, "mover");
            Rig.ClearFaults();
            PumpUntil(() => HeldByAnother() && moved.Count > 0);
            Assert.Equal(mover, moved.Single());
            Assert.True(a.ErrorCounts()[ErrorCodes.ShardExpired] > 0, "the game hears of it");
            Assert.Equal(Outcomes.Cleared, Value<string>(done => b.Disconnect(there, done)));
        }

        public void AMissionThatEndsElsewhereIsReported()
        {
            var config = Config("a");
            config.Mission = "first";
            var shard = Start(config);
            Rig.Post("missions/finish", $"{{'shard': '{Name("a")}', 'mission': 'first'}}");
            PumpUntil(() => Errors.Count > 0);
            Assert.Equal(Outcomes.New, Value<Arrival>(done => shard.Connect(Name("p"), done)).Outcome);
            Assert.Equal(ErrorCodes.MissionFinished, Errors.Single().Code);

            Start("b");
            Start("b");
            PumpUntil(() => Errors.Any(error => error.Code == ErrorCodes.Superseded));
        }
    }
}
