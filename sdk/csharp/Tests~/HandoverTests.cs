using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden.Tests
{
    /// <summary>
    /// The client's side of the rules in docs/hand-over.md. A short interval is not written to the store, so only a hand-over
    /// can carry it. To keep it open through a slow test, players use up a long burst while the clock stands still.
    /// </summary>
    internal sealed class HandoverTests : Test
    {
        private TimeSpan now;

        public void Rule1AStayRefusesIntervalsUntilItsConnectIsAnswered()
        {
            var shard = StartBehindRouteProxy();
            var rated = RegisterHourly();
            var trial = RegisterHourly(new Definition { Shadow = true });
            var free = Register(Directions.ClientToServer);
            InjectFault("route-hold players/batch");
            var player = shard.Join(Name("p"));
            Assert.Items("arriving shadow:arriving ok", new[] { Try(player, rated), Try(player, trial), Try(player, free) });
            Assert.True(!player.IsReady && Decide(player, rated).RetryAfter > TimeSpan.Zero, "a time to try again");
            Rig.ClearFaults();
            WaitUntil(() => player.Ready.IsCompleted);
            Assert.True(Decide(player, rated).Accepted && Decide(player, trial).Shadow == null, "that arriving opened no interval");
        }

        public void Rule2ALateReplyDoesNotReviveAnEndedStay()
        {
            var shard = StartBehindRouteProxy();
            var trial = RegisterHourly(new Definition { Shadow = true });
            InjectFault("route-hold players/batch");
            var player = shard.Join(Name("p"));
            PumpUntil(() => Stored("p")["state"].Text == "connected");
            var outcomes = new List<string>();
            player.Transfer(result => outcomes.Add(result.Value));
            Rig.ClearFaults();
            PumpUntil(() => outcomes.Count > 0);
            Assert.Items("in_transit not_holder not_holder", outcomes.Append(Try(player, trial)).Append(Try(player, Range.Max)));
        }

        public void Rule2ARecalledStayAcceptsNothingThatItDoesNotHandOver()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterHourly(new Definition { Burst = 1000 });
            var onA = Join(a, "p");
            var firing = Task.Run(() =>
            {
                var accepted = 0;
                while (!onA.HasEnded)
                {
                    if (Decide(onA, id).Accepted) accepted++;
                    Thread.Sleep(1);
                }
                return accepted;
            });
            var onB = Join(b, "p");
            Assert.Equal(1000, firing.Result + Enumerable.Range(0, 2000).Count(_ => Decide(onB, id).Accepted), "calls on both shards");
        }

        public void Rule4ALogoutThatIsStaleStillHandsOver()
        {
            var a = StartBehindRouteProxy("a", config => config.Clock = () => now);
            var b = Start(WithClock("b"));
            var id = RegisterShortBurst();
            var onA = Join(a, "p");
            UseUp(onA, id);
            InjectFault("route-refuse shards/sync");
            var arrivals = new List<Arrival>();
            var onB = b.Join(Name("p"), result => arrivals.Add(result.Value));
            WaitUntil(() => Stored("p")["holder"].Text == Name("b"));
            Assert.Equal(Outcomes.Stale, Value<string>(onA.Leave));
            PumpUntil(() => arrivals.Count > 0);
            Assert.Equal((Handovers.Complete, "used"), (arrivals[0].Handover, UseUp(onB, id)));
        }

        public void Rule7EachRetrySendsTheCurrentTimeLeft()
        {
            var a = StartBehindRouteProxy("a", config => config.Clock = () => now);
            var id = RegisterShortBurst();
            var player = Join(a, "p");
            UseUp(player, id);
            InjectFault("route-refuse players/batch");
            player.Transfer();
            PumpUntil(() => Rig.CountRequests("players/batch", "\"left_ms\":2000000}") >= 2);
            now += TimeSpan.FromSeconds(1500);
            PumpUntil(() => Rig.CountRequests("players/batch", "\"left_ms\":500000}") >= 1);
            Rig.ClearFaults();
            PumpUntil(() => Stored("p")["state"].Text == "in_transit");
            Assert.True(Stored("p")["intervals"].Items.Single()["left_ms"].Long <= 500_000, "the shorter time");
        }

        public void ACleanMoveCarriesIntervalsAndALogoutClearsThem()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterShortBurst();
            var perShard = RegisterHourly(new Definition { RateScope = RateScopes.ShardTarget });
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

        public void ARecallWaitsForNeitherPumpNorOtherRequests()
        {
            var a = StartBehindRouteProxy("a", config =>
            {
                config.Clock = () => now;
                config.NodeTimeout = TimeSpan.FromSeconds(30);
            });
            var b = Start(WithClock("b"));
            var id = RegisterShortBurst();
            var reward = RegisterHourly(new Definition { Authority = Authorities.Cluster });
            var recalled = new List<JoinedPlayer>();
            a.PlayerRecalled += recalled.Add;
            var onA = Join(a, "p");
            UseUp(onA, id);
            // Occupy every request slot of checks and marks, and the player's own request queue.
            InjectFault("route-hold check");
            InjectFault("route-hold marks/mark-sent");
            for (var i = 0; i < 20; i++) a.MarkSent(i == 0 ? onA.Stay : new Stay(Name("q" + i)), "Loot");
            for (var sent = 1; sent <= 64; sent++)
            {
                a.Check(CallOf(reward, Name("q" + sent)), _ => { });
                WaitUntil(() => Rig.CountRequests("check", "call_id") >= sent);
            }

            Arrival? arrival = null;
            var onB = b.Join(Name("p"), result => arrival = result.Value);
            WaitUntil(() => b.Pump() >= 0 && arrival != null);
            Assert.Items("complete used not_holder", new[] { arrival!.Handover, UseUp(onB, id), UseUp(onA, id) });
            Assert.Equal(0, recalled.Count, "notices before Pump");
            Assert.Equal(Reasons.NotHolder, Check(a, CallOf(id, Name("p"))).Reason);
            Assert.Equal(onA, recalled.Single());
        }

        public void IntervalsFollowAPlayerToAndFromAGoShard()
        {
            var shard = Start(WithClock("a"));
            var id = RegisterShortBurst();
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
            var id = RegisterShortBurst();
            for (var move = 0; move < 3; move++)
            {
                var arrivals = new List<Arrival>();
                var players = Enumerable.Range(0, 300).Select(i => shards[move % 2].Join(Name("p" + i), result => arrivals.Add(result.Value))).ToArray();
                PumpUntil(() => arrivals.Count == players.Length);
                Assert.Items(move == 0 ? "none" : "complete", arrivals.Select(arrival => arrival.Handover).Distinct());
                Assert.Items(move == 0 ? "whole" : "used", players.Select(player => UseUp(player, id)).Distinct());
            }
            Assert.Items("", Errors);
        }

        public void AReconnectKeepsTheIntervalsWithoutAWait()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterShortBurst();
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
            var a = StartBehindRouteProxy();
            var b = Start("b");
            var written = RegisterHourly();
            var missed = new List<JoinedPlayer>();
            b.HandoverMissed += missed.Add;
            var onA = Join(a, "p");
            Decide(onA, written);
            PumpUntil(() => Stored("p")["intervals"].Items.Count == 1);
            InjectFault("route-refuse shards/sync");
            InjectFault("route-refuse messages/receive"); // the inbox's notice of the move would act as a recall
            var onB = Join(b, "p", out var arrival);
            PumpUntil(() => missed.Count > 0);
            Assert.Equal((Handovers.Missed, onB, Reasons.RateLimited), (arrival.Handover, missed.Single(), Try(onB, written)));
            var targets = 0;
            PumpUntil(() => Try(onA, written, $"{targets++ % 4000}") == "degraded");
            Rig.ClearFaults();
            WaitUntil(() => onA.HasEnded);
        }

        public void ClosingHandsOver()
        {
            var (a, b) = (Start(WithClock("a")), Start(WithClock("b")));
            var id = RegisterShortBurst();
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
            var id = RegisterShortBurst();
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

        /// <summary>
        /// Registers a rule whose interval is too short to be written to the store. Its full burst takes 2,000 seconds to
        /// refill.
        /// </summary>
        private int RegisterShortBurst() => Register(Directions.ClientToServer, new Definition { MinIntervalMs = 2000, Burst = 1000 });
    }
}
