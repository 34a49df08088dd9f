using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class CloseTests : Test
    {
        private static readonly TimeSpan CloseTimeout = TimeSpan.FromSeconds(30);

        public void UndeliveredLocalMessagesGoToTheCluster()
        {
            var (a, b) = (Start("a"), Start("b"));
            var down = Register(Directions.ServerToClient);
            var across = Register(Directions.ServerToServer);
            var stay = Connect(a, "p");
            var onB = Listen(b, down);
            a.Queue(down, Line).Schedule(stay, "flushed");
            a.Flush();
            a.Transfer(stay);
            a.Queue(across, Line).Schedule(To.Shards(Name("a")), "scheduled");
            Assert.True(a.Close(CloseTimeout), "a clean close");

            Connect(b, "p");
            var nextRun = Listen(Open(Config("a")), across);
            PumpUntil(() => onB.Count > 0 && nextRun.Count > 0);
            Assert.Items("p:flushed shard:scheduled", onB.Concat(nextRun));
        }

        public void TheNextRunGetsWhatWasCollectedAndNotTakenUnderTheSameId()
        {
            var (a, b) = (Start("a"), Start("b"));
            var id = Register(Directions.ServerToServer);
            var waiting = b.Handler(id).Collect(Line);
            var to = To.Shards(Name("b"));
            var other = PayloadType.Text("other");
            var firstRun = new List<string>();
            var nextRun = new List<Request<string>>();
            b.Handler(id).On(other, request => firstRun.Add(request.Id));
            a.Queue(id, Line).Schedule(to, "taken");
            a.Queue(id, Line).Schedule(to, "left");
            a.Queue(id, other).Schedule(to, "behind");
            PumpUntil(() => firstRun.Count > 0);
            Assert.True(waiting.TryDequeue(out _) && b.Close(CloseTimeout), "a clean close");

            var handler = Open(Config("b")).Handler(id);
            handler.On(Line, nextRun.Add);
            handler.On(other, nextRun.Add);
            PumpUntil(() => nextRun.Count >= 2);
            Assert.Items("left behind", nextRun.Select(request => request.Value));
            Assert.True(nextRun[1].Id == firstRun.Single() && nextRun[0].Id != nextRun[1].Id, "ids that tell a repeat");
        }

        public void FailsIfAQueueHoldsTheOnlyCopy()
        {
            var shard = Start();
            var id = Register(Directions.ServerToServer);
            var waiting = shard.Handler(id).Collect(Line);
            Send(shard.Queue(id, Line), To.Shards(Name("a")), "local");
            Assert.True(!shard.Close(CloseTimeout), "a failed close");
            Assert.True(waiting.TryDequeue(out var request) && request is { Value: "local", Id: "", Hops: 0 }, "that it can still be taken");
        }

        public void FailsIfALastMessageIsRefused()
        {
            var shard = Start();
            shard.Queue(Range.Max, Line).Schedule(To.Shards(Name("b")), "unregistered");
            Assert.True(!shard.Close(CloseTimeout), "a failed close");
        }
    }
}
