using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Shardwarden.Tests
{
    internal sealed class CheckTests : Test
    {
        public void StatelessRulesNeedNoNodeAndDoNotAllocate()
        {
            var config = Config("a", Rig.Get("proxy"));
            config.Timeout = TimeSpan.FromSeconds(3);
            var shard = Start(config);
            var near = Register(Directions.ClientToServer, new Definition { MaxDistance = 3, TargetType = "Crate" });
            var rated = RegisterHourly();
            var trial = RegisterHourly(new Definition { Shadow = true });
            InjectFault("refuse");

            var call = CallOf(near, "p");
            call.Sender.Player.Position = new Position(0, 0, 0);
            call.Target.Position = new Position(0, 3, 0);
            call.Target.Kinds = new[] { "crate" };
            Assert.True(Check(shard, call).Accepted, "accepted");
            var before = GC.GetAllocatedBytesForCurrentThread();
            for (var i = 0; i < 10000; i++) shard.TryCheck(call, out _);
            Assert.True(GC.GetAllocatedBytesForCurrentThread() - before < 10000, "under a byte for each call");
            call.Target.Position = new Position(0, 4, 0);
            Assert.True(shard.TryCheck(call, out var verdict) && verdict.Refusal?.Reason == Reasons.TooFar, "too far");
            Assert.True(!shard.TryCheck(CallOf(rated, "p"), out verdict) && !verdict.Accepted, "an interval needs a node");

            Verdict shadowed = default;
            shard.Check(CallOf(trial, "p"), answer => shadowed = answer);
            Assert.Equal(Reasons.Unavailable, Check(shard, CallOf(rated, "p")).Refusal?.Reason);
            Assert.Equal((true, Reasons.Unavailable), (shadowed.Accepted, shadowed.Shadow?.Reason));
            Assert.Items("[too_far, 1] [unavailable, 1]", shard.RefusalCounts().OrderBy(count => count.Key));
            Assert.Items("[unavailable, 1]", shard.ShadowRefusalCounts());
        }

        public void OfManyCallsOnTwoShardsOneForEachPlayerIsAccepted()
        {
            var shards = new[] { Start("a"), Start("b") };
            var id = RegisterHourly();
            var verdicts = new List<Verdict>();
            for (var i = 0; i < 10000; i++) shards[i % 2].Check(CallOf(id, Name("p" + (i / 5))), verdicts.Add);
            PumpUntil(() => verdicts.Count == 10000);
            Assert.Equal(2000, verdicts.Count(verdict => verdict.Accepted));
            Assert.Equal(8000, verdicts.Count(verdict => verdict.Refusal is { Reason: Reasons.RateLimited, RetryAfter: { TotalMinutes: > 50 } }));
        }

        public void OneSendersVerdictsKeepTheirOrder()
        {
            var shard = Start();
            var ids = new[] { Range.Max, RegisterHourly(), Register(Directions.ClientToServer) };
            var order = new List<string>();
            foreach (var id in ids.Concat(ids)) shard.Check(CallOf(id, Name("p")), verdict => order.Add(verdict.Refusal?.Reason ?? "ok"));
            PumpUntil(() => order.Count == 6);
            Assert.Items("unregistered ok ok unregistered rate_limited ok", order);
        }

        public void BurstScopeMethodAndShadow()
        {
            var shard = Start();
            string Judged(int id, string target = "", string method = "") =>
                Describe(Check(shard, new Call { RpcId = id, Method = method, Sender = { Identity = Name("p") }, Target = { Id = target } }));
            var burst = RegisterHourly(new Definition { Burst = 2 });
            var scoped = RegisterHourly(new Definition { RateScope = RateScopes.Identity });
            var trial = RegisterHourly(new Definition { Shadow = true });
            Assert.Items("ok ok rate_limited ok", new[] { Judged(burst), Judged(burst), Judged(burst), Judged(burst, "other") });
            Assert.Items("ok rate_limited ok rate_limited", new[] { Judged(scoped, "a"), Judged(scoped, "b"), Judged(scoped, "a", "m"), Judged(scoped, "b", "m") });
            Assert.Items("ok shadow:rate_limited", new[] { Judged(trial), Judged(trial) });
        }

        public void ACallWaitsForNoOtherCallsRoundTrip()
        {
            var shard = StartBehindRouteProxy(change: config => config.NodeTimeout = TimeSpan.FromSeconds(30));
            var id = Register(Directions.ClientToServer, new Definition { MinIntervalMs = 1 });
            var verdicts = new List<Verdict>();
            InjectFault("route-hold check");
            for (var sent = 1; sent <= 40; sent++)
            {
                shard.Check(CallOf(id, Name("p")), verdicts.Add);
                PumpUntil(() => Rig.CountRequests("check", "call_id") == sent);
                Thread.Sleep(1); // the interval
            }
            Assert.Equal(0, verdicts.Count, "verdicts");
            Rig.ClearFaults();
            PumpUntil(() => verdicts.Count == 40);
        }

        public void LocalVerdictsAreReported()
        {
            var shard = Start();
            var id = Register(Directions.ClientToServer, new Definition { RequireAliveSender = true });
            var abuse = new List<string>();
            shard.AbuseReported += (identity, _) => abuse.Add(Short(identity));
            var player = Connect(shard, "p").Identity;
            for (var i = 0; i < 1500; i++) shard.TryCheck(CallOf(id, player), out _);
            // The report must survive more senders than it has lines for, and names that cannot be encoded.
            for (var i = 0; i < 5000; i++) shard.TryCheck(CallOf(id, i % 2 == 0 ? Name("q" + i) : "\ud800" + i), out _);
            for (var i = 0; i < 5000; i++) shard.TryCheck(CallOf(-i, "\ud800"), out _);
            shard.TryCheck(new Call { RpcId = id, Sender = { Identity = player, Player = { Alive = true } } }, out _);
            PumpUntil(() => abuse.Count > 0);
            Assert.Items("p", abuse);
            Assert.Items("", Errors);
        }

        public void TooManyCallbacksWithoutPumpThrow()
        {
            var shard = Start();
            var call = CallOf(Register(Directions.ClientToServer), "p");
            for (var i = 0; i < CallbackQueue.MaxReserved; i++) shard.Check(call, _ => { });
            Assert.Contains("Pump", Assert.Throws<ShardwardenException>(() => shard.Check(call, _ => { })).Message);
            Assert.Equal(10, shard.Pump(10));
            Assert.Equal(CallbackQueue.MaxReserved - 10, shard.Pump());
            shard.Check(call, _ => shard.Pump());
            PumpUntil(() => Errors.Count > 0);
            Assert.Contains("from a callback", Errors.Single().Message);
            shard.Dispose();
            Assert.Throws<ObjectDisposedException>(() => shard.Check(call, _ => { }));
        }
    }
}
