using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class MoveTests : Test
    {
        private readonly ShardClient a, b, sender;
        private readonly List<string> onA, onB;
        private readonly RpcQueue<string> queue;
        private readonly Stay stay;
        private readonly int id;

        public MoveTests()
        {
            (a, b, sender) = (Start("a"), Start("b"), Start("sender"));
            id = Register(Directions.ServerToClient);
            (onA, onB, queue, stay) = (Listen(a, id), Listen(b, id), sender.Queue(id, Line), Connect(a, "p"));
        }

        public void AMessageForAPlayerInTransitIsHeld()
        {
            Value<string>(done => a.Transfer(stay, done));
            Assert.Equal(Outcomes.Held, Send(queue, To.Players(stay.Identity), "hi").Targets.Single().Outcome);
            b.Connect(stay.Identity);
            Until(() => onB.Count > 0);
            Assert.Items("p:hi", onA.Concat(onB));
        }

        public void MessagesThatMissTheirPlayerFollowInOrder()
        {
            var stayer = Connect(a, "q");
            for (var i = 0; i < 3; i++) queue.Schedule(To.Players(stay.Identity, stayer.Identity), $"{i}");
            SendWithoutPumpingOthers();
            a.Transfer(stay);
            Until(() => onA.Count == 4);
            b.Connect(stay.Identity);
            Until(() => onB.Count == 3);
            Assert.Items("q:0 q:1 q:2 q:last p:0 p:1 p:2", onA.Concat(onB));
        }

        public void ALocalMessageFollowsAPlayerWhoLeavesBeforePump()
        {
            var requests = new List<Request<string>>();
            b.Handler(id).On(Line, requests.Add);
            a.Queue(id, Line).Schedule(stay, "hi");
            a.Flush();
            Value<string>(done => a.Transfer(stay, done));
            b.Connect(stay.Identity);
            Until(() => onB.Count > 0);
            Assert.Items("p:hi", onA.Concat(onB));
            Assert.True(requests.Single() is { Hops: >= 1, Id: { Length: > 0 } }, "a hop, and an id from the cluster");
        }

        public void CollectedMessagesFollowAPlayerWhoLeavesBeforeTheyAreTaken()
        {
            var (type, stayer) = (PayloadType.Text("collected"), Connect(a, "q"));
            var (here, there, both) = (a.Handler(id).Collect(type), b.Handler(id).Collect(type), To.Players(stay.Identity, stayer.Identity));
            a.Queue(id, type).Schedule(both, "local");
            sender.Queue(id, type).Schedule(both, "remote");
            sender.Queue(id, type).Schedule(stay, "alone");
            Until(() => here.Count == 3);
            Value<string>(done => a.Transfer(stay, done));
            Assert.Items("q:local:0 q:remote:0", Drain(here));
            Connect(b, "p");
            Until(() => there.Count == 3);
            Assert.Items("p:alone:1 p:local:1 p:remote:1", Drain(there).OrderBy(line => line, StringComparer.Ordinal));
        }

        public void ALocalMessageDoesNotOvertakeOneThatIsHeld()
        {
            var own = b.Queue(id, Line);
            Value<string>(done => a.Transfer(stay, done));
            Send(own, To.Players(stay.Identity), "held");
            Send(own, To.Players(b.Connect(stay.Identity).Identity), "later");
            Until(() => onB.Count == 2);
            own.Schedule(stay, "local");
            b.Pump();
            Assert.Items("p:held p:later p:local", onB);
        }

        public void AShardLearnsThatItsPlayerHasMoved()
        {
            var moves = new List<(Stay, string)>();
            a.PlayerMoved += (ended, shard) => moves.Add((ended, shard));
            Connect(b, "p");
            Until(() => moves.Count > 0);
            Assert.Equal((stay, Name("b")), moves.Single());
            a.Queue(id, Line).Schedule(stay, "hi");
            Until(() => onB.Count > 0);
            Assert.Items("", onA);
        }

        public void TheNextRunGetsOnlyWhatWasNotHandled()
        {
            var across = Register(Directions.ServerToServer);
            var (first, to) = (Listen(b, across), To.Shards(Name("b")));
            Connect(a, "q");
            sender.Queue(across, Line).Schedule(to, "handled");
            Until(() => first.Count > 0);
            sender.Queue(across, Line).Schedule(to, "waiting");
            SendWithoutPumpingOthers();
            b.Queue(id, Line).Schedule(stay, "parting");
            Assert.True(b.Close(TimeSpan.FromSeconds(30)), "a clean close");

            var second = Listen(Open(Config("b")), across);
            Until(() => second.Count > 0 && onA.Contains("p:parting"));
            Assert.Items("shard:handled shard:waiting", first.Concat(second));
        }

        private IEnumerable<string> Drain(RequestQueue<string> requests)
        {
            while (requests.TryDequeue(out var request)) yield return $"{Short(request.Recipients.Single().Identity)}:{request.Value}:{request.Hops}";
        }

        /// <summary>Returns when all that the sender has scheduled lies in inboxes.</summary>
        private void SendWithoutPumpingOthers()
        {
            var sent = false;
            queue.Schedule(To.Players(Name("q")), "last", _ => sent = true);
            WithoutPumping(() => sender.Pump() > 0 && sent);
        }
    }
}
