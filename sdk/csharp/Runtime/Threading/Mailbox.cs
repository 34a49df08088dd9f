using System;
using System.Collections.Concurrent;
using System.Threading;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Carries callbacks and errors from any thread to Pump.</summary>
    internal sealed class Mailbox
    {
        public const int MaxPromised = 1 << 16;
        private const int MaxErrors = 1024, MaxWithNotices = 1 << 19;

        private static readonly TimeSpan NewsAgainAfter = TimeSpan.FromMinutes(1);

        private readonly ConcurrentDictionary<string, TimeSpan> lastFailed = new ConcurrentDictionary<string, TimeSpan>();
        private readonly ConcurrentQueue<Action> ready = new ConcurrentQueue<Action>();
        private readonly ConcurrentQueue<ShardwardenException> errors = new ConcurrentQueue<ShardwardenException>();
        private readonly Func<Action<ShardwardenException>?> hooks;
        private readonly CancellationToken life;
        private int promised;

        public Mailbox(Func<Action<ShardwardenException>?> hooks, CancellationToken life) => (this.hooks, this.life) = (hooks, life);

        public Counters ErrorCounts { get; } = new Counters();

        public void ThrowIfClosed()
        {
            if (life.IsCancellationRequested) throw new ObjectDisposedException(nameof(ShardClient));
        }

        /// <summary>Takes room for one <see cref="Post"/>. With none left, the only way to say so is to throw.</summary>
        public void Promise()
        {
            ThrowIfClosed();
            if (Interlocked.Increment(ref promised) <= MaxPromised) return;
            Interlocked.Decrement(ref promised);
            throw new ShardwardenException(ErrorCodes.LimitExceeded, $"{MaxPromised} answers wait for the cluster or for Pump; is Pump being called?");
        }

        public void Post(Action callback) => ready.Enqueue(callback);

        /// <summary>Raises an event in Pump, from any thread. Notices have room beyond that for answers.</summary>
        public void Notify<T>(Func<Action<T>?> subscribers, T subject)
        {
            if (Interlocked.Increment(ref promised) > MaxWithNotices)
            {
                Interlocked.Decrement(ref promised);
                Report(ErrorCodes.LimitExceeded, $"{MaxWithNotices} notices wait for Pump; is Pump being called?");
                return;
            }
            Post(() =>
            {
                foreach (Action<T> subscriber in subscribers()?.GetInvocationList() ?? Array.Empty<Delegate>()) Guard(subscriber, subject);
            });
        }

        /// <summary>Starts a request, and has its result delivered. Without a callback, a failure goes to the hook.</summary>
        public void Answer<T>(Action<Result<T>>? done, Func<Task<T>> start)
        {
            Promise();
            Task<T> request;
            try
            {
                request = start();
            }
            catch (Exception error)
            {
                request = Task.FromException<T>(error as ShardwardenException ?? new ShardwardenException(ErrorCodes.InvalidArgument, error.Message, error));
            }
            request.ContinueWith(_ => Post(() => Deliver(done, request)), CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default);
        }

        /// <summary>Counts an error, and passes it to the hook unless too many wait for it.</summary>
        public void Report(ShardwardenException error)
        {
            if (life.IsCancellationRequested) return;
            ErrorCounts.Add(error.Code);
            if (errors.Count < MaxErrors) errors.Enqueue(error);
        }

        public void Report(string code, string message, int rpcId = 0, Exception? cause = null) =>
            Report(new ShardwardenException(code, message, cause) { RpcId = rpcId });

        /// <summary>Reports a failure in the background, with the job that it befell.</summary>
        public void Report(string job, Exception error)
        {
            var failure = ShardwardenException.From(error);
            Report(failure.Code, $"{job} failed: {failure.Detail}", cause: failure.InnerException);
        }

        /// <summary>For a job that is tried without end. Its failure is reported again only after a minute without it.</summary>
        public void ReportOnce(string job, ShardwardenException error)
        {
            var key = job + " " + error.Code; // there are few of either
            var now = Deadline.Now;
            var isNews = lastFailed.TryAdd(key, now) || now - lastFailed[key] > NewsAgainAfter;
            lastFailed[key] = now;
            if (isNews) Report(job, error);
        }

        /// <summary>Calls the game, whose exception must stop nothing else.</summary>
        public void Guard<T>(Action<T>? callback, T value, int rpcId = 0)
        {
            try
            {
                if (!life.IsCancellationRequested) callback?.Invoke(value);
            }
            catch (Exception error)
            {
                Report(ErrorCodes.CallbackThrew, $"a callback threw {error.GetType().Name}: {error.Message}", rpcId, error);
            }
        }

        /// <summary>Leaves what arrives meanwhile for the next time, so that a frame ends.</summary>
        public int Run(int most)
        {
            var count = 0;
            for (most = Math.Min(most, ready.Count); count < most && ready.TryDequeue(out var callback); count++)
            {
                Interlocked.Decrement(ref promised);
                callback();
            }
            return count;
        }

        public void RunErrors()
        {
            for (var left = errors.Count; left > 0 && !life.IsCancellationRequested && errors.TryDequeue(out var error); left--)
            {
                foreach (Action<ShardwardenException> hook in hooks()?.GetInvocationList() ?? Array.Empty<Delegate>())
                {
                    try
                    {
                        hook(error);
                    }
                    catch (Exception)
                    {
                        ErrorCounts.Add(ErrorCodes.CallbackThrew); // to tell the hook would never end
                    }
                }
            }
        }

        private void Deliver<T>(Action<Result<T>>? done, Task<T> request)
        {
            var error = request.IsCompletedSuccessfully ? null : ShardwardenException.From(request.Exception?.InnerException ?? new TaskCanceledException());
            if (done != null) Guard(done, new Result<T>(error == null ? request.Result : default!, error));
            else if (error != null) Report(error);
        }
    }
}
