using System;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Keeps several requests under way, so that nothing waits for another request's round trip. A lone
    /// request leaves at once. The more are under way, the further apart they leave: otherwise a rush would
    /// take every place at once, and all that follows it would wait a round trip after all.
    /// </summary>
    internal sealed class Pipeline
    {
        private const int RequestsPerMsOfGap = 4;

        private readonly int most;
        private readonly Func<Task?> start;
        private readonly CancellationToken life;
        private readonly Worker worker;
        private int underWay;

        /// <param name="most">The most requests under way.</param>
        /// <param name="start">Starts a request with all that waits, or returns null if nothing does.</param>
        /// <param name="life">Stops the pipeline.</param>
        public Pipeline(int most, Func<Task?> start, CancellationToken life)
        {
            this.most = most;
            this.start = start;
            this.life = life;
            worker = new Worker(StartOne);
        }

        public void Wake() => worker.Wake();

        private async Task<bool> StartOne()
        {
            if (life.IsCancellationRequested || Volatile.Read(ref underWay) >= most) return false;
            var request = start();
            if (request == null) return false;
            var gapMs = Interlocked.Increment(ref underWay) / RequestsPerMsOfGap;
            _ = request.ContinueWith(_ => Finished(), TaskScheduler.Default);
            await Task.Delay(gapMs);
            return true;
        }

        private void Finished()
        {
            Interlocked.Decrement(ref underWay);
            Wake();
        }
    }
}
