using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// One player's intervals. sdk/intervals.json holds it to the verdicts of the stores. The caller
    /// provides the lock, and the time in ticks of a TimeSpan.
    /// </summary>
    /// <remarks>A closed interval's entry is used again, so the table allocates only when more are open than ever before.</remarks>
    internal sealed class IntervalTable
    {
        public const int MaxOpen = 4096;
        private const int FirstSize = 8;

        private Interval[] entries = new Interval[FirstSize];
        private int count;

        // A table of the first size is faster to scan, and has no index.
        private Dictionary<IntervalKey, int>? index;

        // No entry closes before this, which saves a full table a sweep for each call.
        private long earliest = long.MaxValue;

        /// <summary>Runs the rate rule. If the call is refused, ruling gets the reason.</summary>
        public bool Try(Rule rule, in Call call, long now, ref Ruling ruling)
        {
            var key = new IntervalKey(rule, call);
            var at = FindOrAdd(key, now);
            if (at < 0) return ruling.Refuse(Reasons.TooManyIntervals);
            ref var interval = ref entries[at];
            var callId = string.IsNullOrEmpty(call.CallId) ? null : call.CallId;
            if (now < interval.Closes)
            {
                if (callId != null && interval.WasOpenedBy(callId)) return true;
                var wait = interval.NextCallAt(rule) - now;
                if (wait > 0)
                {
                    ruling.RefuseForRate(key, wait);
                    return false;
                }
            }
            interval.Accept(rule, callId, now);
            earliest = Math.Min(earliest, interval.Closes);
            return true;
        }

        public void Merge(List<OpenInterval> intervals, long now, long lag = 0)
        {
            foreach (var interval in intervals)
            {
                var at = interval.LeftMs > 0 ? FindOrAdd(interval.Key, now) : -1;
                if (at < 0) continue;
                entries[at].Extend(now + lag + (interval.LeftMs * TimeSpan.TicksPerMillisecond), now);
                earliest = Math.Min(earliest, entries[at].Closes);
            }
        }

        /// <summary>Drops the intervals that a lift names. 0 stands for every RPC, and "" for every target.</summary>
        public void Lift(int rpcId, string target)
        {
            for (var at = count - 1; at >= 0; at--)
            {
                if (entries[at].Key.IsNamedBy(rpcId, target)) RemoveAt(at);
            }
        }

        public List<OpenInterval> ListOpen(long now)
        {
            var open = new List<OpenInterval>();
            for (var at = 0; at < count; at++) AddIfOpen(open, entries[at], now);
            return open;
        }

        /// <summary>Lists what is to be written behind, also what an earlier write failed to deliver.</summary>
        public List<OpenInterval> BeginWrite(long now)
        {
            var open = new List<OpenInterval>();
            for (var at = 0; at < count; at++)
            {
                if (entries[at].Write == WriteState.NotDue) continue;
                entries[at].Write = WriteState.UnderWay;
                AddIfOpen(open, entries[at], now);
            }
            return open;
        }

        /// <summary>Notes that the store has what <see cref="BeginWrite"/> listed.</summary>
        public void EndWrite()
        {
            for (var at = 0; at < count; at++)
            {
                if (entries[at].Write == WriteState.UnderWay) entries[at].Write = WriteState.NotDue;
            }
        }

        public IntervalTable Copy() => new IntervalTable
        {
            entries = Array.ConvertAll(entries, entry => entry.Copy()),
            count = count,
            index = index == null ? null : NewIndex(),
            earliest = earliest,
        };

        private static void AddIfOpen(List<OpenInterval> open, in Interval interval, long now)
        {
            if (now < interval.Closes) open.Add(new OpenInterval(interval.Key, OpenInterval.RoundUpToMs(interval.Closes - now)));
        }

        /// <summary>A new entry is closed. Returns -1 if there is no room for one.</summary>
        private int FindOrAdd(in IntervalKey key, long now)
        {
            var at = Find(key);
            if (at >= 0) return at;
            if (!MakeRoom(now)) return -1;
            at = count++;
            entries[at].Key = key;
            entries[at].Closes = long.MinValue;
            entries[at].Write = WriteState.NotDue;
            index?.Add(key, at);
            return at;
        }

        private int Find(in IntervalKey key)
        {
            if (index != null) return index.TryGetValue(key, out var found) ? found : -1;
            for (var at = 0; at < count; at++)
            {
                if (entries[at].Key.Is(key)) return at;
            }
            return -1;
        }

        private bool MakeRoom(long now)
        {
            if (count == entries.Length && now >= earliest) Sweep(now);
            if (count < entries.Length) return true;
            if (count == MaxOpen) return false;
            Array.Resize(ref entries, 2 * count);
            index = NewIndex();
            return true;
        }

        private void Sweep(long now)
        {
            earliest = long.MaxValue;
            for (var at = count - 1; at >= 0; at--)
            {
                if (now >= entries[at].Closes) RemoveAt(at);
                else earliest = Math.Min(earliest, entries[at].Closes);
            }
        }

        /// <summary>Swaps the entry with the last one, which keeps its memory for the next key.</summary>
        private void RemoveAt(int at)
        {
            count--;
            var removed = entries[at];
            entries[at] = entries[count];
            entries[count] = removed;
            if (index == null) return;
            index[entries[at].Key] = at;
            index.Remove(removed.Key);
        }

        private Dictionary<IntervalKey, int> NewIndex()
        {
            var built = new Dictionary<IntervalKey, int>(entries.Length);
            for (var at = 0; at < count; at++) built.Add(entries[at].Key, at);
            return built;
        }
    }
}
