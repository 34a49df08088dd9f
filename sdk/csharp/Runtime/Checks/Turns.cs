using System;
using System.Collections.Generic;
using System.Threading;

namespace Shardwarden
{
    /// <summary>Has Pump run the callbacks of one key in the order of their calls, whichever verdict is known first.</summary>
    internal sealed class Turns<TKey> where TKey : notnull
    {
        private readonly Dictionary<TKey, Line> lines = new Dictionary<TKey, Line>();
        private readonly Mailbox mailbox;
        private int count;

        public Turns(Mailbox mailbox) => this.mailbox = mailbox;

        /// <summary>The callbacks that have yet to run.</summary>
        public int Count => Volatile.Read(ref count);

        public bool IsWaiting(TKey key)
        {
            lock (lines) return lines.ContainsKey(key);
        }

        /// <summary>Takes the next turn for done. Call the result once, on any thread, with the verdict.</summary>
        public Action<Verdict> Take(TKey key, Action<Verdict>? done, int rpcId)
        {
            mailbox.Promise();
            var turn = new Turn();
            Line line;
            lock (lines)
            {
                if (!lines.TryGetValue(key, out line)) lines[key] = line = new Line();
                line.Unposted.Enqueue(turn);
                line.NotRun++;
                count++;
            }
            return verdict => Release(line, turn, () =>
            {
                Leave(key, line);
                mailbox.Guard(done, verdict, rpcId);
            });
        }

        private void Release(Line line, Turn turn, Action callback)
        {
            lock (lines)
            {
                turn.Callback = callback;
                while (line.Unposted.TryPeek(out var first) && first.Callback != null) mailbox.Post(line.Unposted.Dequeue().Callback!);
            }
        }

        private void Leave(TKey key, Line line)
        {
            lock (lines)
            {
                count--;
                line.NotRun--;
                if (line.NotRun == 0) lines.Remove(key);
            }
        }

        private sealed class Line
        {
            public Queue<Turn> Unposted { get; } = new Queue<Turn>();

            public int NotRun { get; set; }
        }

        private sealed class Turn
        {
            public Action? Callback { get; set; }
        }
    }
}
