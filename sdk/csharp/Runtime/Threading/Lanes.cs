using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Runs work in the background: in order for one key, and side by side for several.</summary>
    internal sealed class Lanes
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

        /// <summary>Runs work after all that came before it, and before all that comes later.</summary>
        public Task<T> RunAlone<T>(Func<Task<T>> work)
        {
            lock (lastOf)
            {
                var (result, end) = After(Task.WhenAll(lastOf.Values.Append(barrier)), work);
                lastOf.Clear();
                barrier = end;
                return result;
            }
        }

        /// <summary>Ends when the work that is there now for these keys has, in success or failure.</summary>
        public Task Settled(IEnumerable<string> keys)
        {
            lock (lastOf) return Task.WhenAll(keys.Select(Last));
        }

        // The lane goes on only after the result's synchronous continuations, so that callbacks are posted in order too.
        private static (Task<T> Result, Task End) After<T>(Task earlier, Func<Task<T>> work)
        {
            var finished = new TaskCompletionSource<Task<T>>();
            var end = earlier.ContinueWith(_ => work(), TaskScheduler.Default).Unwrap().ContinueWith(finished.SetResult, TaskScheduler.Default);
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
