using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Shardwarden.Samples;

namespace Shardwarden.Tests
{
    internal sealed class QueueTests : Test
    {
        public void AMessageIsEncodedOnceForLocalAndRemotePlayers()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToClient);
            var here = Listen(a, id);
            var there = Listen(b, id);
            var players = new[] { Connect(a, "p"), Connect(b, "q"), Connect(b, "r"), Connect(a, "s") }.Select(stay => stay.Identity).Append(Name("nobody"));
            var encodings = 0;
            var queue = a.Queue(id, PayloadType.Binary<string>("line", line => Bytes(line + ++encodings), _ => ""));
            var result = Send(queue, To.Players(players).Except(Name("s")), "hi");
            Assert.Items("p@a:queued q@b:queued r@b:queued nobody@:offline", result.Targets.Select(target => Short($"{target.Identity}@{target.Shard}:{target.Outcome}")));
            PumpUntil(() => here.Count + there.Count == 3);
            Assert.Items("p:hi1 q:hi1 r:hi1", here.Concat(there));
        }

        public void BroadcastsReachEachTargetOnce()
        {
            var (a, b) = (Start("a"), Start("b"));
            var all = Register(Directions.ServerToAllClients);
            var across = Register(Directions.ServerToServer);
            var received = new[] { Listen(a, all), Listen(b, all), Listen(a, across), Listen(b, across) };
            Connect(a, "p");
            Connect(b, "q");
            var r = Connect(b, "r");
            var both = To.Shards(Name("a"), Name("b"));
            a.Queue(all, Line).Schedule(To.Everyone.Except(r.Identity), "1");
            a.Queue(all, Line).Schedule(To.Everyone.ExceptShards(Name("a")), "2");
            a.Queue(all, Line).Schedule(both, "3");
            a.Queue(across, Line).Schedule(r, "4");
            a.Queue(across, Line).Schedule(both, "5");
            PumpUntil(() => received[2].Count > 0 && received[3].Count > 1);
            Send(b.Queue(across, Line), To.Shards(Name("a")), "6"); // behind any second copy
            PumpUntil(() => received[2].Count > 1);
            Assert.Items("p:1 p:3 | q:1 q:2 r:2 q:3 r:3 | shard:5 shard:6 | r:4 shard:5", new[] { string.Join(" | ", received.Select(lines => string.Join(" ", lines))) });
        }

        public void LocalTargetsNeedNoNode()
        {
            var shard = Start(Config("a", Rig.Get("proxy")));
            var id = Register(Directions.ServerToClient);
            var received = Listen(shard, id);
            var stay = Connect(shard, "p");
            InjectFault("refuse");
            shard.Queue(id, Line).Schedule(To.Players(stay.Identity).ExceptShards(Name("a")), "hi"); // a named player is not excluded by their shard
            shard.Flush();
            Assert.Items("", received);
            shard.Pump();
            Assert.Items("p:hi", received);
        }

        public void TheClientRefusesMessagesExactlyAsANodeDoes()
        {
            var shard = Start();
            var directions = new[] { Directions.ServerToClient, Directions.ServerToAllClients, Directions.ServerToServer, Directions.ClientToServer };
            var ids = directions.Select(direction => Register(direction))
                .Append(Register(Directions.ClientToServer, new Definition { Relay = true })).Append(Range.Max).ToArray();
            var targets = new[] { To.Players(Connect(shard, "p").Identity), To.Shards(Name("a")), To.Everyone, To.Players(), To.Players(""), To.Shards(new string('s', 257)) };
            foreach (var (id, to) in ids.SelectMany(id => targets.Select(to => (id, to))))
            {
                var wire = new Message(id, "line", PayloadForm.Text, Bytes("hi")).ToJson(to);
                var ofNode = Rig.Post("messages/send", $"{{'shard': '{Name("x")}', 'messages': [{wire}]}}")["results"].Items[0];
                var refusal = Send(shard.Queue(id, Line), to, "hi").Refusal;
                Assert.Equal(ofNode["reason"].Text, refusal?.Reason ?? "", wire);
                if (refusal?.Reason != Reasons.InvalidMessage) Assert.Equal(ofNode["message"].Text, refusal?.Message ?? "", wire);
            }
        }

        public void ABadMessageStopsNoOther()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToServer);
            var received = Listen(b, id);
            var queue = a.Queue(id, PayloadType.Json<string>("line", json => json, json => json));
            var good = new[] { "{\"a\":[1,\"é\"]}", "null", "\"\"", "[]", new string('[', 32) + new string(']', 32), "\"" + new string('x', 65534) + "\"" };
            var bad = new[] { "{", "\"hi \ud83d\"", "{\"a\":1,\"a\":2}", "1, \"everyone\": true", new string('[', 33) + new string(']', 33), "\"" + new string('x', 65535) + "\"" };
            foreach (var json in bad.Concat(good)) queue.Schedule(To.Shards(Name("b")), json);
            PumpUntil(() => received.Count == good.Length);
            Assert.Items(string.Join(" ", good.Select(json => "shard:" + json)), received);
            Assert.Equal(bad.Length, Errors.Count(error => error.Code == ErrorCodes.Undelivered && error.Message.Contains(Reasons.InvalidMessage)));
        }

        public void ManyThreadsScheduleAndEachKeepsItsOrder()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToServer);
            var received = Listen(b, id);
            var queue = a.Queue(id, Line);
            var to = To.Shards(Name("b"));
            var threads = Enumerable.Range(0, 4).Select(thread => Task.Run(() =>
            {
                for (var i = 0; i < 2000; i++) queue.Schedule(to, $"{thread}:{i}");
            })).ToArray();
            PumpUntil(() => received.Count >= 8000);
            Task.WaitAll(threads);
            foreach (var lines in received.Select(line => line.Split(':')).GroupBy(line => line[1], line => line[2]))
            {
                Assert.Items(string.Join(" ", Enumerable.Range(0, 2000)), lines);
            }
        }

        public void LargeMessagesAreSplitIntoRequestsAndTheOutboxIsBounded()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToServer);
            var results = new List<SendResult>();
            var type = PayloadType.Binary<byte[]>("blob", bytes => bytes, bytes => bytes);
            var blob = Enumerable.Range(0, 65536).Select(i => (byte)i).ToArray();
            var arrived = 0;
            b.Handler(id).On(type, request => arrived += request.Value.SequenceEqual(blob) ? 1 : 0);
            for (var i = 0; i < 520; i++) a.Queue(id, type).Schedule(To.Shards(Name(i < 80 ? "b" : "absent")), blob, results.Add);
            PumpUntil(() => results.Count == 520 && arrived == 80);
            Assert.Items("full sent", results.Select(result => result.Refusal?.Reason ?? "sent").Distinct());
            Assert.True(Send(a.Queue(id, type), To.Shards(Name("b")), blob).Accepted, "room again");
        }

        public void AnHttpShardGetsAndSendsPlainJson()
        {
            var shard = Start();
            var id = Register(Directions.ServerToServer);
            var number = PayloadType.Json<int>("n", n => $"{{\"n\": {n}}}", json => JsonReader.Parse(json)["n"].Int);
            shard.Handler(id).On(number, request => shard.Queue(id, number).Schedule(To.Shards(request.Origin).Within(TimeSpan.FromMinutes(1)), request.Value + 1));
            Json Receive() => Rig.Post("messages/receive", $"{{'shard': '{Name("http")}'}}")["deliveries"];
            Receive();
            Rig.Post("messages/send", $"{{'shard': '{Name("http")}', 'messages': [{{'rpc_id': {id}, 'type': 'n', 'json': {{'n': 41}}, 'shards': ['{Name("a")}']}}]}}");
            PumpUntil(() => Receive().Items.Count > 0);
            var reply = Receive().Items.Single();
            Assert.Equal((42, Name("a")), (reply["json"]["n"].Int, reply["origin"].Text));
        }

        public void AGoShardAnswersInJsonAndProtobuf()
        {
            var shard = Start();
            var id = Register(Directions.ServerToServer);
            var to = To.Shards(Rig.Ask("go-shard " + id));
            var received = new List<string>();
            var json = PayloadType.Json<string>("json", text => new JsonObject().Add("text", text).ToString(), text => JsonReader.Parse(text)["text"].Text);
            var protobuf = PayloadType.Binary<string>("protobuf", // a google.protobuf.StringValue of under 128 bytes
                text => new byte[] { 0x0A, (byte)Bytes(text).Length }.Concat(Bytes(text)).ToArray(), bytes => Texts.Utf8.GetString(bytes, 2, bytes[1]));
            foreach (var type in new[] { json, protobuf })
            {
                shard.Handler(id).On(type, request => received.Add($"{request.Origin}:{type.Name}:{request.Value}"));
                shard.Queue(id, type).Schedule(to, "<é😀>");
            }
            PumpUntil(() => received.Count == 2);
            Assert.Items("go:json:<É😀> go:protobuf:<É😀>", received);
        }

        public void TheChatSampleWorks()
        {
            var a = Start("a");
            var b = Start("b");
            var shown = new List<string>();
            void Show(Stay player, string line) => shown.Add(Short($"{player.Identity} sees {line}"));
            var chat = new ChatShard(a, Show);
            var chatOfB = new ChatShard(b, Show);
            PumpUntil(() => a.FindDefinition(ChatShard.Whisper) != null);
            var ann = chat.OnJoin(Name("ann")).Stay;
            var bob = chatOfB.OnJoin(Name("bob")).Stay;
            Value<bool>(done => a.ShouldSend(ann, "Chat", done)); // which follows the connect
            Value<bool>(done => b.ShouldSend(bob, "Chat", done));
            chat.OnWhisper(ann.Identity, Bytes(bob.Identity + " at the gate"));
            PumpUntil(() => shown.Count == 1);
            chat.Say("dawn");
            PumpUntil(() => shown.Count == 3);
            Assert.Items("bob sees ann whispers: at the gate ann sees dawn bob sees dawn", shown);
            chatOfB.OnLeave(bob.Identity, moves: false);
            PumpUntil(() => Stored("bob")["state"].Text == "offline");
        }
    }
}
