using System;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Repeats a step in the background until it finds nothing to do. Two steps never run at once.</summary>
    internal sealed class Worker
    {
        private readonly object gate = new object();
        private readonly Func<Task<bool>> step;
        private Task? running;
        private bool woken;

        /// <param name="step">Returns whether it did something. It must not throw.</param>
        public Worker(Func<Task<bool>> step) => this.step = step;

        /// <summary>Starts the worker if it is idle. The task completes when there is nothing left to do.</summary>
        public Task Wake()
        {
            lock (gate)
            {
                woken = true;
                return running ??= Task.Run(Run);
            }
        }

        private async Task Run()
        {
            while (TakeWake())
            {
                var hasWork = true;
                while (hasWork) hasWork = await step();
            }
        }

        private bool TakeWake()
        {
            lock (gate)
            {
                if (!woken) running = null;
                woken = false;
                return running != null;
            }
        }
    }
}
