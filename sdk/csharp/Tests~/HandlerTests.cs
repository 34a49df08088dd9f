using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class HandlerTests : Test
    {
        private readonly PayloadType<int> number;
        private int decodings;

        public HandlerTests() => number = PayloadType.Json<int>("n", n => n.ToString(), json =>
        {
            decodings++;
            return int.Parse(json);
        });

        public void SeveralTypesAndCallbacks()
        {
            var shard = Start();
            var id = Register(Directions.ClientToServer);
            var stay = Connect(shard, "p");
            var received = new List<string>();
            var first = shard.Handler(id).On(number, request => received.Add("first:" + request.Value));
            shard.Handler(id).On(number, request => received.Add("second:" + request.Value));
            shard.Handler(id).On(Line, request => received.Add($"{request.Value}:{request.IsCall && request.Source == stay}"));
            var buffer = Bytes("1");
            shard.Dispatch(CallOf(id, stay.Identity), "n", buffer);
            buffer[0] = (byte)'2';
            shard.Dispatch(CallOf(id, stay.Identity), "line", Bytes("hi"), _ => first.Dispose());
            Await<Verdict>(done => shard.Dispatch(CallOf(id, stay.Identity), "n", buffer, done));
            Assert.Items("first:1 second:1 hi:True second:2", received);
            Assert.Equal(2, decodings);
            Assert.Throws<ArgumentException>(() => shard.Handler(id).On(PayloadType.Text("n"), _ => { }));
        }

        public void ACallIsJudgedBeforeItIsDecoded()
        {
            var shard = Start();
            var id = RegisterHourly();
            var requests = shard.Handler(id).Collect(number);
            string? Refused(string sender, byte[] payload) => Await<Verdict>(done => shard.Dispatch(CallOf(id, sender), "n", payload, done)).Refusal?.Reason;
            Assert.Equal(Reasons.SenderMissing, Refused("", Bytes("1")));
            Assert.Equal(Reasons.InvalidCall, Refused(Name("p"), new byte[65537]));
            Assert.Equal(null, Refused(Name("p"), Bytes("2")));
            Assert.Equal(Reasons.RateLimited, Refused(Name("p"), Bytes("3")));
            Assert.True(requests.TryDequeue(out var request) && request.Value == 2 && requests.Count == 0 && decodings == 1, "only the accepted one");
        }

        public void FailuresAreReportedAndDoNotStopOtherMessages()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToServer);
            var unhandled = Register(Directions.ServerToServer);
            var to = To.Shards(Name("b"));
            b.Error += _ => throw new InvalidOperationException("even the hook");
            b.Handler(id).On(Line, _ => throw new TimeoutException());
            b.Handler(id).On(number, _ => { });
            var received = Listen(b, id);
            a.Queue(unhandled, Line).Schedule(to, "1");
            a.Queue(id, PayloadType.Text("other")).Schedule(to, "2");
            a.Queue(id, PayloadType.Text("n")).Schedule(to, "not a number");
            a.Queue(id, Line).Schedule(to, "4");
            PumpUntil(() => received.Count > 0);
            Assert.Items("unknown_handler unknown_type payload_failure callback_threw", Errors.Select(error => error.Code));
            Assert.True(Errors[0].RpcId == unhandled && Errors[3].InnerException is TimeoutException, "the id and the cause");
            Assert.Equal((1L, 5L), (b.ErrorCounts()[ErrorCodes.UnknownType], b.ErrorCounts()[ErrorCodes.CallbackThrew]));
            PumpUntil(() => Rig.Nodes.Any(node => Rig.Metrics(node).Split('\n').Any(line => line.Contains("payload_failures_total") && line.EndsWith(" 1"))));
        }

        public void AFullQueueDelaysMessagesAndDropsCalls()
        {
            var (a, b) = (Start("a"), Start("b"));
            var across = Register(Directions.ServerToServer);
            var up = Register(Directions.ClientToServer);
            var messages = b.Handler(across).Collect(number, capacity: 2);
            var calls = b.Handler(up).Collect(number, capacity: 2);
            for (var i = 0; i < 9; i++) a.Queue(across, number).Schedule(To.Shards(Name("b")), i);
            for (var i = 0; i < 3; i++) b.Dispatch(CallOf(up, "p"), "n", Bytes("1"));
            var drained = new List<int>();
            PumpUntil(() =>
            {
                Assert.True(messages.Count <= 2, "within its capacity");
                if (messages.TryDequeue(out var request) && request.Origin == Name("a")) drained.Add(request.Value);
                return drained.Count == 9;
            });
            Assert.Items("0 1 2 3 4 5 6 7 8", drained);
            Assert.Equal((2, ErrorCodes.QueueFull), (calls.Count, Errors.Single().Code));
        }

        public void ATypeHasCallbacksOrOneQueue()
        {
            var shard = Start();
            var id = Register(Directions.ClientToServer);
            var handler = shard.Handler(id);
            var requests = shard.Handler(id).Collect(number);
            Assert.Throws<InvalidOperationException>(() => handler.On(number, _ => { }));
            Assert.Throws<InvalidOperationException>(() => handler.Collect(number));
            Await<Verdict>(done => shard.Dispatch(CallOf(id, "p"), "n", Bytes("1"), done));
            requests.Dispose();
            PumpUntil(() => Errors.Count > 0);
            Assert.Equal((0, ErrorCodes.UnknownType), (requests.Count, Errors.Single().Code));
            handler.On(number, _ => { });
            Assert.Throws<InvalidOperationException>(() => handler.Collect(number));
        }

        public void ARelayIsJudgedOnceAndNamesItsSender()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = RegisterHourly(new Definition { Relay = true });
            var sender = Connect(a, "sender");
            var near = Connect(a, "near");
            var far = Connect(b, "far");
            var type = PayloadType.Json<string>("n", _ => throw new InvalidOperationException("encoded again"), json => json);
            var received = new List<string>();
            SendResult? relayed = null;
            foreach (var shard in new[] { a, b })
            {
                shard.Handler(id).On(type, request =>
                {
                    if (request.IsCall) request.Relay(To.Players(near.Identity, far.Identity, far.Identity + "-away"), result => relayed = result);
                    else Assert.Throws<InvalidOperationException>(() => request.Relay(To.Players(sender.Identity)));
                    Assert.Equal(sender, request.Source);
                    received.AddRange(request.Recipients.Select(stay => Short($"{request.Source.Identity}@{request.Origin}>{stay.Identity}:{request.Value}")));
                });
            }
            a.Dispatch(CallOf(id, sender.Identity), "n", Bytes("[1]"));
            PumpUntil(() => received.Count == 2 && relayed != null);
            Assert.Items("queued queued offline", relayed!.Targets.Select(target => target.Outcome));
            Assert.Items("sender@a>far:[1] sender@a>near:[1]", received.OrderBy(line => line, StringComparer.Ordinal));
            Assert.Items("", Errors);
        }

        public void DuplicatesAreDroppedButNotWhatWasHandedBack()
        {
            using var cluster = new Cluster(Config("a").ValidatedCopy());
            var roster = new Roster();
            var callbacks = new CallbackQueue(() => null, cluster.Stopping);
            var received = new List<string>();
            var absent = Array.Empty<string>();
            var outbox = new Outbox(cluster, new RegistryCopy(cluster), roster, callbacks);
            var dispatcher = new Dispatcher(roster, outbox, callbacks, new PayloadFailures(cluster, callbacks), (_, players) => absent = players);
            dispatcher.Handlers[1] = new Handler();
            dispatcher.Handlers[1].On(Line, request => received.AddRange(request.Recipients.Select(stay => stay.Identity)));
            string[] Deliver(string id, params string[] players)
            {
                dispatcher.Deliver(new Delivery { Id = id, Cursor = "1", RpcId = 1, Type = "line", Identities = players, AllPlayers = players.Length == 0 });
                return absent;
            }
            roster.Add(new Stay("p"));
            Assert.Items("q", Deliver("m1", "p", "q"));
            roster.Clear();
            roster.Add(new Stay("q"));
            Assert.Items("", Deliver("m1", "p", "q").Concat(Deliver("m1", "q")).Concat(Deliver("m2")).Concat(Deliver("m2")));
            Assert.Items("p q q", received);
        }
    }
}
