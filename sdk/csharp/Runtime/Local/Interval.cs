using System;

namespace Shardwarden
{
    /// <summary>Progress of writing a long interval to the store in the background.</summary>
    internal enum WriteState : byte
    {
        NotDue,
        Due,
        InFlight,
    }

    /// <summary>One entry of an <see cref="IntervalTable"/>: the rate rule for one key. Times are in ticks of a TimeSpan.</summary>
    internal struct Interval
    {
        private const long SlackOfTheRule = -1;

        public IntervalKey Key;
        public long Closes;
        public WriteState Write;

        // The rule's slack at the last accepted call. It is stored so that a changed rule does not move a retry time already given out.
        private long slack;

        // The ids of the last accepted call, and of those before it in a burst, oldest first.
        private string? callId;
        private string?[]? earlierCallIds;

        /// <summary>Whether the call is a retry of one that was accepted.</summary>
        public readonly bool WasOpenedBy(string id) => id == callId || (earlierCallIds != null && Array.IndexOf(earlierCallIds, id) >= 0);

        public readonly long NextCallAt(Rule rule) => Closes - (slack == SlackOfTheRule ? rule.Slack : slack);

        public void Accept(Rule rule, string? id, long now)
        {
            var isOpen = now < Closes;
            if (id != null || callId != null || earlierCallIds != null) RememberCall(id, isOpen ? rule.SpareCalls : 0);
            // The time left exceeds the slack only if the rule has changed.
            var owed = isOpen ? Math.Min(Closes - now, rule.Slack) : 0;
            Closes = now + owed + rule.Interval;
            slack = rule.Slack;
            if (rule.WrittenBehind) Write = WriteState.Due;
        }

        /// <summary>Merges an interval that was handed over: the later closing time wins.</summary>
        public void Extend(long closes, long now)
        {
            if (now >= Closes)
            {
                RememberCall(null, 0);
                slack = SlackOfTheRule;
                Write = WriteState.NotDue;
            }
            Closes = Math.Max(Closes, closes);
        }

        /// <summary>Returns a copy that shares no memory with this one.</summary>
        public readonly Interval Copy()
        {
            var copy = this;
            copy.earlierCallIds = (string?[]?)earlierCallIds?.Clone();
            return copy;
        }

        /// <summary>Reuses the array where it can, so that the next burst allocates nothing.</summary>
        private void RememberCall(string? id, int earlierCalls)
        {
            if (earlierCalls > 0)
            {
                if (earlierCallIds?.Length != earlierCalls) earlierCallIds = new string?[earlierCalls];
                Array.Copy(earlierCallIds, 1, earlierCallIds, 0, earlierCalls - 1);
                earlierCallIds[earlierCalls - 1] = callId;
            }
            else if (earlierCallIds != null)
            {
                Array.Clear(earlierCallIds, 0, earlierCallIds.Length);
            }
            callId = id;
        }
    }
}
