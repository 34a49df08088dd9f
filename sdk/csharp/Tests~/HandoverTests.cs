using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden.Tests
{
    /// <summary>
    /// The client's side of the rules in docs/hand-over.md. Only a hand-over carries a short interval. So that it
    /// outlasts a slow test, players use up a long burst, by a clock that stands still.
    /// </summary>
    internal sealed class HandoverTests : Test
    {
        private TimeSpan now;

        public void Rule1AStayRefusesIntervalsUntilItsConnectIsAnswered()
        {
            var shard = StartBehindFront();
            var rated = RegisterHourly();
            var trial = RegisterHourly(rpc => rpc.Shadow = true);
            var free = Register(Directions.ClientToServer);
            Fault("front-hold players/batch");
            var player = shard.Join(Name("p"));
            Assert.Items("arriving shadow:arriving ok", new[] { Try(player, rated), Try(player, trial), Try(player, free) });
            Assert.True(!player.IsReady && Decide(player, rated).RetryAfter > TimeSpan.Zero, "a time to try again");
            Rig.Ask("mend");
            WithoutPumping(() => player.Ready.IsCompleted);
            Assert.True(Decide(player, rated).Accepted && Decide(player, trial).Shadow == null, "that arriving opened no interval");
        }

        public void Rule2AReplyAfterTheEndRevivesNothing()
        {
            var shard = StartBehindFront();
            var trial = RegisterHourly(rpc => rpc.Shadow = true);
            Fault("front-hold players/batch");
            var player = shard.Join(Name("p"));
            Until(() => Stored("p")["state"].Text == "connected");
            var outcomes = new List<string>();
            player.Transfer(result => outcomes.Add(result.Value));
            Rig.Ask("mend");
            Until(() => outcomes.Count > 0);
            Assert.Items("in_transit not_holder not_holder", outcomes.Append(Try(player, trial)).Append(Try(player, Range.Max)));
        }

        public void Rule2ARecalledStayAcceptsNothingThatItDoesNotHandOver()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterHourly(rpc => rpc.Burst = 1000);
            var onA = Join(a, "p");
            var firing = Task.Run(() =>
            {
                var accepted = 0;
                for (; !onA.HasEnded; Thread.Sleep(1)) accepted += Decide(onA, id).Accepted ? 1 : 0;
                return accepted;
            });
            var onB = Join(b, "p");
            Assert.Equal(1000, firing.Result + Enumerable.Range(0, 2000).Count(_ => Decide(onB, id).Accepted), "calls on both shards");
        }

        public void Rule4ALogoutThatIsStaleStillHandsOver()
        {
            var a = StartBehindFront("a", config => config.Clock = () => now);
            var b = Start(WithClock("b"));
            var id = RegisterUnwritten();
            var onA = Join(a, "p");
            UseUp(onA, id);
            Fault("front-refuse shards/sync");
            var arrivals = new List<Arrival>();
            var onB = b.Join(Name("p"), result => arrivals.Add(result.Value));
            WithoutPumping(() => Stored("p")["holder"].Text == Name("b"));
            Assert.Equal(Outcomes.Stale, Value<string>(onA.Leave));
            Until(() => arrivals.Count > 0);
            Assert.Equal((Handovers.Complete, "used"), (arrivals[0].Handover, UseUp(onB, id)));
        }

        public void Rule7EachTryGivesTheTimeLeftAnew()
        {
            var a = StartBehindFront("a", config => config.Clock = () => now);
            var id = RegisterUnwritten();
            var player = Join(a, "p");
            UseUp(player, id);
            Fault("front-refuse players/batch");
            player.Transfer();
            Until(() => Rig.Seen("players/batch", "\"left_ms\":2000000}") >= 2);
            now += TimeSpan.FromSeconds(1500);
            Until(() => Rig.Seen("players/batch", "\"left_ms\":500000}") >= 1);
            Rig.Ask("mend");
            Until(() => Stored("p")["state"].Text == "in_transit");
            Assert.True(Stored("p")["intervals"].Items.Single()["left_ms"].Long <= 500_000, "the shorter time");
        }

        public void ACleanMoveCarriesIntervalsAndALogoutClearsThem()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterUnwritten();
            var perShard = RegisterHourly(rpc => rpc.RateScope = RateScopes.ShardTarget);
            var player = Join(a, "p");
            Assert.Items("whole ok", new[] { UseUp(player, id), Try(player, perShard) });
            Assert.Equal(Outcomes.InTransit, Value<string>(player.Transfer));
            player = Join(b, "p", out var arrival);
            Assert.Items("moved none used ok", new[] { arrival.Outcome, arrival.Handover, UseUp(player, id), Try(player, perShard) });
            Value<string>(player.Transfer);
            player = Join(a, "p");
            Assert.Equal(Reasons.RateLimited, Try(player, perShard));
            player.Leave();
            player = Join(a, "p", out arrival); // which must not overtake the logout
            Assert.Items("new whole ok", new[] { arrival.Outcome, UseUp(player, id), Try(player, perShard) });
            Assert.Items("", Errors);
        }

        public void ARecallNeedsNoPumpAndWaitsBehindNothing()
        {
            var a = StartBehindFront("a", config => (config.Clock, config.NodeTimeout) = (() => now, TimeSpan.FromSeconds(30)));
            var b = Start(WithClock("b"));
            var id = RegisterUnwritten();
            var reward = RegisterHourly(rpc => rpc.Authority = Authorities.Cluster);
            var recalled = new List<JoinedPlayer>();
            a.PlayerRecalled += recalled.Add;
            var onA = Join(a, "p");
            UseUp(onA, id);
            // Every connection that checks and marks may take is held, and the player's own lane too.
            Fault("front-hold check");
            Fault("front-hold marks/mark-sent");
            for (var i = 0; i < 20; i++) a.MarkSent(i == 0 ? onA.Stay : new Stay(Name("q" + i)), "Loot");
            for (var sent = 1; sent <= 64; sent++)
            {
                a.Check(CallOf(reward, Name("q" + sent)), _ => { });
                WithoutPumping(() => Rig.Seen("check", "call_id") >= sent);
            }

            Arrival? arrival = null;
            var onB = b.Join(Name("p"), result => arrival = result.Value);
            WithoutPumping(() => b.Pump() >= 0 && arrival != null);
            Assert.Items("complete used not_holder", new[] { arrival!.Handover, UseUp(onB, id), UseUp(onA, id) });
            Assert.Equal(0, recalled.Count, "notices before Pump");
            Assert.Equal(Reasons.NotHolder, Check(a, CallOf(id, Name("p"))).Reason);
            Assert.Equal(onA, recalled.Single());
        }

        public void IntervalsFollowAPlayerToAndFromAGoShard()
        {
            var shard = Start(WithClock("a"));
            var id = RegisterUnwritten();
            var player = Join(shard, "p");
            for (var i = 0; i < 500; i++) Decide(player, id);
            var onGo = Rig.Ask($"go-fire {Name("go")} {Name("p")} {id}").Split(' ');
            Assert.True(onGo[0] == Handovers.Complete && int.Parse(onGo[1]) is >= 499 and < 600, "the other half of the burst, not " + string.Join(" ", onGo));
            player = Join(shard, "p", out var arrival);
            Assert.Items("complete used", new[] { arrival.Handover, UseUp(player, id) });
        }

        public void ManyPlayersMoveAtOnce()
        {
            var shards = new[] { Start(WithClock("a")), Start(WithClock("b")) };
            var id = RegisterUnwritten();
            for (var move = 0; move < 3; move++)
            {
                var arrivals = new List<Arrival>();
                var players = Enumerable.Range(0, 300).Select(i => shards[move % 2].Join(Name("p" + i), result => arrivals.Add(result.Value))).ToArray();
                Until(() => arrivals.Count == players.Length);
                Assert.Items(move == 0 ? "none" : "complete", arrivals.Select(arrival => arrival.Handover).Distinct());
                Assert.Items(move == 0 ? "whole" : "used", players.Select(player => UseUp(player, id)).Distinct());
            }
            Assert.Items("", Errors);
        }

        public void AReconnectKeepsTheIntervalsWithoutAWait()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterUnwritten();
            var first = Join(a, "p");
            UseUp(first, id);
            var second = Join(a, "p", out var arrival);
            Assert.Items("reconnected none not_holder used", new[] { arrival.Outcome, arrival.Handover, UseUp(first, id), UseUp(second, id) });
            for (var i = 0; i < 5; i++) a.Join(Name("p"));
            Assert.Equal("used", UseUp(Join(a, "p"), id));
            Assert.Equal("used", UseUp(Join(b, "p"), id));
            Assert.True(a.Close(TimeSpan.FromSeconds(30)), "that every stay's disconnect is answered");
        }

        public void ACutOffShardMissesItsHandoverAndLearnsOfItLater()
        {
            var (a, b) = (StartBehindFront(), Start("b"));
            var written = RegisterHourly();
            var missed = new List<JoinedPlayer>();
            b.HandoverMissed += missed.Add;
            var onA = Join(a, "p");
            Decide(onA, written);
            Until(() => Stored("p")["intervals"].Items.Count == 1);
            Fault("front-refuse shards/sync");
            Fault("front-refuse messages/receive"); // a notice of the move would do for a recall
            var onB = Join(b, "p", out var arrival);
            Until(() => missed.Count > 0);
            Assert.Equal((Handovers.Missed, onB, Reasons.RateLimited), (arrival.Handover, missed.Single(), Try(onB, written)));
            var targets = 0;
            Until(() => Try(onA, written, $"{targets++ % 4000}") == "degraded");
            Rig.Ask("mend");
            WithoutPumping(() => onA.HasEnded);
        }

        public void ClosingHandsOver()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterUnwritten();
            var player = Join(a, "p");
            UseUp(player, id);
            Assert.True(a.Close(TimeSpan.FromSeconds(30)) && player.HasEnded, "a clean close");
            Assert.Equal("used", UseUp(Join(b, "p"), id));
        }

        public void AClockThatThrowsOffTheGameThreadStopsNoHandover()
        {
            var game = Thread.CurrentThread;
            var config = Config("a");
            config.Clock = () => Thread.CurrentThread == game ? now : throw new InvalidOperationException("only on the main thread");
            var (a, b) = (Start(config), Start("b"));
            var id = RegisterUnwritten();
            UseUp(Join(a, "p"), id);
            Assert.Equal("used", UseUp(Join(b, "p"), id));
            Assert.Contains("ShardConfig.Clock", Errors.Single().Message);
        }

        /// <summary>Uses up the burst, and says whether it was whole or had been used before.</summary>
        private static string UseUp(JoinedPlayer player, int id)
        {
            var accepted = 0;
            while (Decide(player, id).Accepted) accepted++;
            if (player.HasEnded) return Reasons.NotHolder;
            return accepted == 1000 ? "whole" : accepted < 100 ? "used" : $"{accepted} calls";
        }

        private ShardConfig WithClock(string shard)
        {
            var config = Config(shard);
            config.Clock = () => now;
            return config;
        }

        /// <summary>Registers a rule that is too short to be written behind. Its full burst takes 2,000 seconds to refill.</summary>
        private int RegisterUnwritten() => Register(Directions.ClientToServer, rpc => (rpc.MinIntervalMs, rpc.Burst) = (2000, 1000));
    }
}
