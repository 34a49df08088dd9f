using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// Runs work in the background. Work with the same key runs in order, and work with different keys runs concurrently.
    /// </summary>
    internal sealed class KeyedTaskQueue
    {
        private readonly Dictionary<string, Task> lastOf = new Dictionary<string, Task>();
        private Task barrier = Task.CompletedTask;

        public Task<T> Run<T>(string key, Func<Task<T>> work)
        {
            lock (lastOf)
            {
                var (result, end) = After(Last(key), work);
                lastOf[key] = end;
                end.ContinueWith(_ => Forget(key, end), TaskScheduler.Default);
                return result;
            }
        }

        /// <summary>Runs work after all earlier work of any key, and before all later work.</summary>
        public Task<T> RunExclusive<T>(Func<Task<T>> work)
        {
            lock (lastOf)
            {
                var (result, end) = After(Task.WhenAll(lastOf.Values.Append(barrier)), work);
                lastOf.Clear();
                barrier = end;
                return result;
            }
        }

        /// <summary>Completes when all work queued so far for these keys has succeeded or failed.</summary>
        public Task WhenFinished(IEnumerable<string> keys)
        {
            lock (lastOf) return Task.WhenAll(keys.Select(Last));
        }

        // The next work starts only after the result's synchronous continuations have run, so that callbacks are posted in order too.
        private static (Task<T> Result, Task End) After<T>(Task earlier, Func<Task<T>> work)
        {
            var finished = new TaskCompletionSource<Task<T>>();
            var running = earlier.ContinueWith(_ => work(), TaskScheduler.Default).Unwrap();
            var end = running.ContinueWith(finished.SetResult, TaskScheduler.Default);
            return (finished.Task.Unwrap(), end);
        }

        private Task Last(string key) => lastOf.TryGetValue(key, out var last) ? last : barrier;

        private void Forget(string key, Task task)
        {
            lock (lastOf)
            {
                if (Last(key) == task) lastOf.Remove(key);
            }
        }
    }
}
