using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Text;
using System.Threading;

namespace Shardwarden.Tests
{
    /// <summary>One test's shards, players and module, which no other test shares.</summary>
    internal abstract class Test : IDisposable
    {
        protected static readonly PayloadType<string> Line = PayloadType.Text("line");
        private static int count;

        private readonly int number = ++count;
        private readonly List<ShardClient> clients = new List<ShardClient>();
        private int rpcs;
        private bool faulted;

        protected List<ShardwardenException> Errors { get; } = new List<ShardwardenException>();

        protected string Module => "Test" + number;

        protected (int Min, int Max) Range => (number * 1000, (number * 1000) + 999);

        public void Dispose()
        {
            foreach (var client in clients) client.Dispose();
            if (faulted) Rig.ClearFaults();
        }

        protected static Call CallOf(int rpcId, string identity) => new Call { RpcId = rpcId, Sender = { Identity = identity } };

        /// <summary>Gives a verdict as its reason, or as ok, degraded or shadow:reason.</summary>
        protected static string Describe(Verdict verdict) =>
            verdict.Reason ?? (verdict.Shadow != null ? "shadow:" + verdict.Shadow.Reason : verdict.Degraded ? "degraded" : "ok");

        protected static Verdict Decide(JoinedPlayer player, int rpcId, string? target = null)
        {
            var call = CallOf(rpcId, player.Stay.Identity);
            call.Target.Id = target;
            Assert.True(player.TryCheck(call, out var verdict), "a verdict at once");
            return verdict;
        }

        protected static string Try(JoinedPlayer player, int rpcId, string? target = null) => Describe(Decide(player, rpcId, target));

        protected static byte[] Bytes(string text) => Encoding.UTF8.GetBytes(text);

        /// <summary>Makes the name of a shard or a player unique.</summary>
        protected string Name(string name) => $"cs-{number}-{name}";

        protected string Short(string name) => name.Replace(Name(""), "");

        protected string InjectFault(string request)
        {
            faulted = true;
            return Rig.Ask(request);
        }

        protected ShardConfig Config(string shard, string? only = null) => new ShardConfig
        {
            Servers = new[] { only ?? Rig.Nodes[clients.Count % 3] }, Discover = only == null, Token = Rig.Get("token"), Shard = Name(shard),
            HeartbeatInterval = TimeSpan.FromMilliseconds(200), Timeout = TimeSpan.FromSeconds(30), NodeTimeout = TimeSpan.FromSeconds(5),
        };

        /// <summary>
        /// Starts a shard that reaches the cluster only through the route proxy, which can inject a fault into a single route.
        /// </summary>
        protected ShardClient StartBehindRouteProxy(string shard = "a", Action<ShardConfig>? change = null)
        {
            var config = Config(shard, Rig.Get("route-proxy"));
            change?.Invoke(config);
            InjectFault("route-reset");
            return Start(config);
        }

        protected ShardClient Start(string shard = "a") => Start(Config(shard));

        protected ShardClient Start(ShardConfig config)
        {
            Value<long>(done => Open(config, done));
            return clients[^1];
        }

        protected ShardClient Open(ShardConfig config, Action<Result<long>>? started = null)
        {
            var client = new ShardClient(config, started);
            client.Error += Errors.Add;
            clients.Add(client);
            return client;
        }

        /// <summary>Registers an RPC through the first client, and waits until every client has it.</summary>
        protected int Register(string direction, Definition? rules = null)
        {
            rpcs++;
            var definition = rules ?? new Definition();
            definition.Id = Range.Min + rpcs;
            definition.Name = "Rpc" + rpcs;
            definition.Direction = direction;
            Value<IReadOnlyList<Change>>(done => clients[0].Apply(new[] { new ModuleManifest { Name = Module, Range = Range, Rpcs = { definition } } }, done));
            PumpUntil(() => clients.All(client => client.FindDefinition(definition.Id) != null));
            return definition.Id;
        }

        protected Stay Connect(ShardClient shard, string player) => Value<Arrival>(done => shard.Connect(Name(player), done)).Stay;

        /// <summary>Joins a player, and waits for the cluster's answer.</summary>
        protected JoinedPlayer Join(ShardClient shard, string player) => Join(shard, player, out _);

        protected JoinedPlayer Join(ShardClient shard, string player, out Arrival arrival)
        {
            JoinedPlayer joined = null!;
            arrival = Value<Arrival>(done => joined = shard.Join(Name(player), done));
            return joined;
        }

        /// <summary>Registers an RPC that a player may call once an hour.</summary>
        protected int RegisterHourly(Definition? rules = null)
        {
            rules ??= new Definition();
            rules.MinIntervalMs = 3600_000;
            return Register(Directions.ClientToServer, rules);
        }

        /// <summary>What the store knows of a player, as an operator sees it.</summary>
        protected Json Stored(string player) =>
            Rig.Post("players/get", $"{{'player': '{Name(player)}'}}")["players"].Items.FirstOrDefault() ?? Json.Null;

        protected Verdict Check(ShardClient shard, Call call) => Await<Verdict>(done => shard.Check(call, done));

        protected SendResult Send<T>(RpcQueue<T> queue, To to, T value) => Await<SendResult>(done => queue.Schedule(to, value, done));

        /// <summary>Collects what a shard's players are sent, as "player:line".</summary>
        protected List<string> Listen(ShardClient shard, int rpcId)
        {
            var received = new List<string>();
            shard.Handler(rpcId).On(Line, request =>
            {
                if (request.ForShard) received.Add("shard:" + request.Value);
                received.AddRange(request.Recipients.Select(stay => Short(stay.Identity) + ":" + request.Value).OrderBy(line => line, StringComparer.Ordinal));
            });
            return received;
        }

        protected T Value<T>(Action<Action<Result<T>>> ask) => Await(ask).Value;

        /// <summary>Pumps until the callback has run, which must be once and on this thread.</summary>
        protected T Await<T>(Action<Action<T>> ask)
        {
            var answers = new List<(T Value, Thread Thread)>();
            ask(value => answers.Add((value, Thread.CurrentThread)));
            Assert.Equal(0, answers.Count, "callbacks before Pump");
            PumpUntil(() => answers.Count > 0);
            Assert.Equal(Thread.CurrentThread, answers.Single().Thread);
            return answers[0].Value;
        }

        protected void PumpUntil(Func<bool> condition) => WaitUntil(() =>
        {
            foreach (var client in clients.ToArray()) client.Pump();
            return condition();
        });

        protected void WaitUntil(Func<bool> condition)
        {
            var clock = Stopwatch.StartNew();
            while (!condition())
            {
                if (clock.Elapsed.TotalSeconds > 45)
                {
                    throw new TimeoutException("the errors were: " + string.Join("; ", Errors.Select(error => error.Message).Distinct().Take(5)));
                }
                Thread.Sleep(2);
            }
        }
    }
}
