using System;
using System.Threading;

namespace Shardwarden.Tests
{
    internal sealed class GameThreadTests : Test
    {
        public void AnIdlePumpAllocatesNothing()
        {
            var shard = Start();
            var waiting = shard.Handler(1).Collect(Line);
            var before = GC.GetAllocatedBytesForCurrentThread();
            for (var i = 0; i < 10000; i++)
            {
                shard.Pump();
                waiting.TryDequeue(out _);
            }
            Assert.True(GC.GetAllocatedBytesForCurrentThread() - before < 10000, "under a byte for each frame");
        }

        /// <summary>Unity's context runs what is posted between frames, so a blocking Close would wait for itself.</summary>
        public void NothingIsPostedToTheSynchronizationContext()
        {
            var config = Config("a");
            var context = new CountingContext();
            SynchronizationContext.SetSynchronizationContext(context);
            try
            {
                var shard = Start(config);
                var across = Register(Directions.ServerToServer);
                var rated = Register(Directions.ClientToServer, new Definition { MinIntervalMs = 1000 });
                Check(shard, CallOf(rated, Connect(shard, "p").Identity));
                Send(shard.Queue(across, Line), To.Shards(Name("b")), "hi");
                Assert.True(shard.Close(TimeSpan.FromSeconds(30)), "a clean close");
            }
            finally
            {
                SynchronizationContext.SetSynchronizationContext(null);
            }
            Assert.Equal(0, context.Posts, "posts");
        }

        private sealed class CountingContext : SynchronizationContext
        {
            public int Posts;

            public override void Post(SendOrPostCallback callback, object? state)
            {
                Interlocked.Increment(ref Posts);
                base.Post(callback, state);
            }
        }
    }
}
