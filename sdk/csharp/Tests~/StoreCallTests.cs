using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    /// <summary>The calls that the store decides even for a joined player.</summary>
    internal sealed class StoreCallTests : Test
    {
        public void ASlowVerdictHoldsUpOnlyItsOwnRpc()
        {
            var shard = StartBehindRouteProxy();
            var reward = RegisterHourly(new Definition { Authority = Authorities.Cluster, RequireAliveSender = true });
            var rated = RegisterHourly();
            var player = Join(shard, "p");
            var dead = CallOf(reward, Name("p"));
            var alive = dead;
            alive.Sender.Player.Alive = true;
            Assert.True(!player.TryCheck(alive, out var verdict) && !verdict.Accepted, "undecided");

            var order = new List<string>();
            InjectFault("route-hold check");
            foreach (var call in new[] { dead, alive, dead, CallOf(rated, Name("p")), alive })
            {
                player.Submit(call, answer => order.Add(Describe(answer)));
            }
            Assert.Items("not_alive ok", order);
            Rig.ClearFaults();
            PumpUntil(() => order.Count == 5);
            Assert.Items("not_alive ok ok not_alive rate_limited", order);
        }

        public void AFloodStaysOnTheShardInBoundedMemory()
        {
            var shard = StartBehindRouteProxy();
            var reward = RegisterHourly(new Definition { SurvivesDisconnect = true });
            var player = Join(shard, "p");
            var call = CallOf(reward, Name("p"));
            var counts = new Dictionary<string, int>();
            void Count(Verdict verdict) => counts[Describe(verdict)] = counts.GetValueOrDefault(Describe(verdict)) + 1;

            InjectFault("route-hold check");
            var before = GC.GetTotalMemory(forceFullCollection: true);
            for (var i = 0; i < 200_000; i++) player.Submit(call, Count);
            Assert.True(GC.GetTotalMemory(forceFullCollection: true) - before < 8 << 20, "a few megabytes at most");
            Rig.ClearFaults();
            PumpUntil(() => counts.Values.Sum() == 200_000);
            Assert.Items("[ok, 1] [rate_limited, 1023] [unavailable, 198976]", counts.OrderBy(count => count.Key));

            // However long this takes, only a few calls a second reach the node.
            var began = Deadline.Now;
            for (var round = 1; round <= 100; round++)
            {
                for (var i = 0; i < 1000; i++) player.Submit(call, Count);
                PumpUntil(() => counts["rate_limited"] == 1023 + (1000 * round));
            }
            var sent = Rig.CountRequests("check", "call_id");
            Assert.True(sent <= 16 * (2 + (Deadline.Now - began).TotalSeconds), $"few calls at the node, not {sent}");
        }

        public void ACachedRefusalSkipsRetriesAndIsClearedByALift()
        {
            var shard = StartBehindRouteProxy();
            var reward = RegisterHourly(new Definition { Authority = Authorities.Cluster });
            var probe = RegisterHourly();
            var player = Join(shard, "p");
            var call = CallOf(reward, Name("p"));
            var named = call;
            named.CallId = "mine";
            Assert.Items("ok rate_limited ok", new[] { Submit(player, named), Submit(player, call), Submit(player, named) });
            Decide(player, probe);
            Rig.Post("players/clear", $"{{'identity': '{Name("p")}', 'all_intervals': true}}");
            PumpUntil(() => Decide(player, probe).Accepted);
            PumpUntil(() => Submit(player, call) == "ok");
        }

        public void ARewardIsGivenOnceAfterAPauseOfRedis()
        {
            var shard = StartBehindRouteProxy();
            var reward = RegisterHourly(new Definition { SurvivesDisconnect = true });
            var player = Join(shard, "p");
            var verdicts = new List<string>();
            InjectFault("pause-redis");
            player.Submit(CallOf(reward, Name("p")), verdict => verdicts.Add(Describe(verdict)));
            PumpUntil(() => Rig.CountRequests("check", "call_id") >= 2);
            Rig.ClearFaults();
            PumpUntil(() => verdicts.Count > 0);
            Assert.Items("ok rate_limited", verdicts.Append(Submit(player, CallOf(reward, Name("p")))));
        }

        public void ACallIsNotRepeatedWhileRedisIsKnownToBeDown()
        {
            var shard = StartBehindRouteProxy();
            var reward = RegisterHourly();
            var probe = $"{{'shard': 'probe', 'calls': [{{'rpc_id': {reward}, 'sender': {{'identity': '{Name("probe")}'}}}}]}}";
            var verdicts = new List<string>();
            InjectFault("pause-redis");
            PumpUntil(() => Rig.Post("check", probe, Rig.Nodes[0])["verdicts"].Items[0]["store_down"].Bool);
            shard.Check(CallOf(reward, Name("p")), verdict => verdicts.Add(Describe(verdict)));
            PumpUntil(() => verdicts.Count > 0);
            Assert.Items("unavailable", verdicts);
            Assert.Equal(1, Rig.CountRequests("check", "call_id"), "requests");

            Rig.ClearFaults();
            PumpUntil(() => Rig.Nodes.All(node => Rig.Post("check", probe, node)["verdicts"].Items[0]["reason"].Text != "unavailable"));
        }

        public void ARewardThatWasGivenUpIsTakenBack()
        {
            var shard = StartBehindRouteProxy(change: config => config.Timeout = TimeSpan.FromSeconds(3));
            var reward = RegisterHourly(new Definition { SurvivesDisconnect = true });
            var trial = RegisterHourly(new Definition { Shadow = true });
            var named = CallOf(reward, Name("named"));
            named.CallId = "mine";
            var verdicts = new List<string>();
            InjectFault("route-drop check");
            InjectFault("route-refuse players/batch");
            foreach (var call in new[] { CallOf(reward, Name("p")), named, CallOf(trial, Name("shadow")) })
            {
                shard.Check(call, verdict => verdicts.Add(Describe(verdict)));
            }
            PumpUntil(() => verdicts.Count == 3);
            Assert.Items("shadow:unavailable unavailable unavailable", verdicts.OrderBy(description => description));
            Assert.Equal(1, Stored("p")["intervals"].Items.Count, "open intervals");

            Rig.ClearFaults();
            PumpUntil(() => Stored("p")["intervals"].Items.Count == 0);
            Assert.Equal("ok", Describe(Check(shard, CallOf(reward, Name("p")))));
            // The repeats leave the interval of the later call alone.
            var sent = Rig.CountRequests("players/batch", Name("p"));
            PumpUntil(() => Rig.CountRequests("players/batch", Name("p")) > sent);
            Assert.Equal(Reasons.RateLimited, Check(shard, CallOf(reward, Name("p"))).Reason);
            Assert.Equal((0, 0), (Rig.CountRequests("players/batch", Name("named")), Rig.CountRequests("players/batch", Name("shadow"))));
        }

        private string Submit(JoinedPlayer player, Call call)
        {
            string? description = null;
            player.Submit(call, verdict => description = Describe(verdict));
            PumpUntil(() => description != null);
            return description!;
        }
    }
}
