using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// One player's intervals. The vectors in sdk/intervals.json check that it gives the same verdicts as the stores. It is not
    /// thread-safe: the caller holds a lock, and passes the time in TimeSpan ticks.
    /// </summary>
    /// <remarks>Entries of closed intervals are reused, so the table allocates only when more are open than ever before.</remarks>
    internal sealed class IntervalTable
    {
        public const int MaxOpen = 4096;
        private const int FirstSize = 8;

        private Interval[] entries = new Interval[FirstSize];
        private int count;

        // Null until the table grows, because a small table is faster to scan.
        private Dictionary<IntervalKey, int>? index;

        // No entry closes before this time, so a full table need not be swept on every call.
        private long earliest = long.MaxValue;

        /// <summary>Runs the rate rule. If it refuses the call, result gets the reason.</summary>
        public bool Try(Rule rule, in Call call, long now, ref RuleResult result)
        {
            var key = new IntervalKey(rule, call);
            var at = FindOrAdd(key, now);
            if (at < 0) return result.Refuse(Reasons.TooManyIntervals);
            ref var interval = ref entries[at];
            var callId = string.IsNullOrEmpty(call.CallId) ? null : call.CallId;
            if (now < interval.Closes)
            {
                if (callId != null && interval.WasOpenedBy(callId)) return true;
                var wait = interval.NextCallAt(rule) - now;
                if (wait > 0)
                {
                    result.RefuseForRate(key, wait);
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

        /// <summary>Drops the open intervals that the filter names.</summary>
        public void Lift(KeyFilter filter)
        {
            for (var at = count - 1; at >= 0; at--)
            {
                if (filter.Names(entries[at].Key)) RemoveAt(at);
            }
        }

        public List<OpenInterval> ListOpen(long now)
        {
            var open = new List<OpenInterval>();
            for (var at = 0; at < count; at++) AddIfOpen(open, entries[at], now);
            return open;
        }

        /// <summary>Lists the intervals to write to the store, including those of an earlier write that failed.</summary>
        public List<OpenInterval> BeginWrite(long now)
        {
            var open = new List<OpenInterval>();
            for (var at = 0; at < count; at++)
            {
                if (entries[at].Write == WriteState.NotDue) continue;
                entries[at].Write = WriteState.InFlight;
                AddIfOpen(open, entries[at], now);
            }
            return open;
        }

        /// <summary>Notes that the store has what <see cref="BeginWrite"/> listed.</summary>
        public void EndWrite()
        {
            for (var at = 0; at < count; at++)
            {
                if (entries[at].Write == WriteState.InFlight) entries[at].Write = WriteState.NotDue;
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

        /// <summary>Returns the index of the key's entry, or -1 if the table is full. A new entry starts out closed.</summary>
        private int FindOrAdd(in IntervalKey key, long now)
        {
            var at = Find(key);
            if (at >= 0) return at;
            if (!MakeRoom(now)) return -1;
            at = count;
            count++;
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

        /// <summary>Swaps the entry with the last one, so that its array of call ids can be reused for the next key.</summary>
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
