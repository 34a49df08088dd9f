using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class FailoverTests : Test
    {
        public void AKilledNodeLosesAndDoublesNothing() => CarryOnThrough("kill 0");

        public void AFrozenNodeLosesAndDoublesNothing() => CarryOnThrough("freeze 0");

        public void ARetryAfterALostReplyTakesEffectOnce()
        {
            var config = Config("a", Rig.Fact("proxy"));
            config.HeartbeatInterval = TimeSpan.FromHours(1); // so that the replies that are lost are those of the test
            var (a, b) = (Start(config), Start("b"));
            var rated = Register(Directions.ClientToServer, rpc => rpc.MinIntervalMs = 3600_000);
            var across = Register(Directions.ServerToServer);
            var heard = Listen(b, across);
            T Losing<T>(Func<T> request)
            {
                Fault("drop-replies 3");
                var answer = request();
                Assert.Equal("0", Rig.Ask("drop-replies 0"), "replies still to be lost");
                return answer;
            }
            var arrival = Losing(() => Value<Arrival>(done => a.Connect(Name("p"), done)));
            Assert.Equal(Outcomes.New, arrival.Outcome);
            Assert.True(Losing(() => Check(a, CallOf(rated, Name("p")))).Accepted, "accepted");
            Assert.True(Losing(() => Value<Claim>(done => a.Claim(arrival.Stay, "Loot", done))).Won, "won");
            Assert.True(Losing(() => Send(a.Queue(across, Line), To.Shards(Name("b")), "once")).Accepted, "sent");
            Assert.Equal(Outcomes.Cleared, Losing(() => Value<string>(done => a.Disconnect(arrival.Stay, done))));
            a.Queue(across, Line).Schedule(To.Shards(Name("b")), "end");
            Until(() => heard.Contains("shard:end"));
            Assert.Items("shard:once shard:end", heard);
        }

        public void AClientThatStartsWithoutAClusterRecovers()
        {
            var config = Config("a", Rig.Fact("proxy"));
            config.Timeout = TimeSpan.FromSeconds(2);
            Fault("refuse");
            ShardClient shard = null!;
            Assert.Equal(ErrorCodes.Unavailable, Await<Result<long>>(done => shard = Open(config, done)).Error?.Code);
            Rig.Ask("mend");
            Until(() => shard.Revision >= 0);
        }

        /// <summary>Both shards know only the first node. It fails while a player moves to and fro, is sent messages and makes calls.</summary>
        private void CarryOnThrough(string fault)
        {
            const int Rounds = 12, Each = 50;
            var shards = new[] { "a", "b" }.Select(name =>
            {
                var config = Config(name);
                (config.Servers, config.NodeTimeout) = (new[] { Rig.Nodes[0] }, TimeSpan.FromSeconds(2));
                return Start(config);
            }).ToArray();
            var (down, rated) = (Register(Directions.ServerToClient), Register(Directions.ClientToServer, rpc => (rpc.MinIntervalMs, rpc.SurvivesDisconnect) = (3600_000, true)));
            var heard = shards.Select(shard => Listen(shard, down)).ToArray();
            var (results, verdicts, stay) = (new List<SendResult>(), new List<Verdict>(), Connect(shards[0], "p"));
            for (var round = 0; round < Rounds; round++)
            {
                var (holder, other) = (shards[round % 2], shards[(round + 1) % 2]);
                for (var i = round * Each; i < (round + 1) * Each; i++)
                {
                    other.Queue(down, Line).Schedule(stay, $"{i}", results.Add);
                    holder.Check(new Call { RpcId = rated, Sender = { Identity = stay.Identity }, Target = { Id = $"{i / 2}" } }, verdicts.Add);
                }
                other.Flush();
                if (round == Rounds / 2) Fault(fault);
                Value<string>(done => holder.Transfer(stay, done));
                stay = Connect(other, "p");
                Until(() => heard.Sum(lines => lines.Count) >= (round + 1) * Each);
            }
            Until(() => results.Count == Rounds * Each && verdicts.Count == Rounds * Each);
            Assert.True(results.All(result => result.Accepted), "every message is accepted");
            Assert.Items(string.Join(" ", Enumerable.Range(0, Rounds * Each)), heard.SelectMany(lines => lines).Select(line => int.Parse(line[2..])).OrderBy(i => i));
            Assert.Equal((Rounds * Each / 2, Rounds * Each / 2), (verdicts.Count(verdict => verdict.Accepted), verdicts.Count(verdict => verdict.Refusal?.Reason == Reasons.RateLimited)));
        }
    }
}
