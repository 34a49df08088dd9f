using System;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Keeps several requests in flight, so that none waits for another's round trip. A lone request starts at once. The more
    /// are in flight, the longer the gap before the next one starts. Without the gap, a burst would fill every slot at once,
    /// and whatever came next would wait a whole round trip.
    /// </summary>
    internal sealed class Pipeline
    {
        private const int RequestsPerMsOfGap = 4;

        private readonly int maxInFlight;
        private readonly Func<Task?> start;
        private readonly CancellationToken stopping;
        private readonly Worker worker;
        private int inFlight;

        /// <param name="maxInFlight">The limit on requests in flight.</param>
        /// <param name="start">Starts one request with everything that is waiting, or returns null if nothing is.</param>
        /// <param name="stopping">Stops the pipeline.</param>
        public Pipeline(int maxInFlight, Func<Task?> start, CancellationToken stopping)
        {
            this.maxInFlight = maxInFlight;
            this.start = start;
            this.stopping = stopping;
            worker = new Worker(StartOne);
        }

        public void Wake() => worker.Wake();

        private async Task<bool> StartOne()
        {
            if (stopping.IsCancellationRequested || Volatile.Read(ref inFlight) >= maxInFlight) return false;
            var request = start();
            if (request == null) return false;
            var gapMs = Interlocked.Increment(ref inFlight) / RequestsPerMsOfGap;
            _ = request.ContinueWith(_ => Finished(), TaskScheduler.Default);
            await Task.Delay(gapMs);
            return true;
        }

        private void Finished()
        {
            Interlocked.Decrement(ref inFlight);
            Wake();
        }
    }
}
