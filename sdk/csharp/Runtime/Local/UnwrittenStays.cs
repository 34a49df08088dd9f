using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// The stays that have opened a long interval which the store does not have yet. It is an intrusive linked list, so adding
    /// a stay allocates nothing.
    /// </summary>
    internal sealed class UnwrittenStays
    {
        private readonly object gate = new object();
        private LocalStay? first;

        public void Add(LocalStay stay)
        {
            lock (gate)
            {
                if (stay.IsListedAsUnwritten) return;
                stay.IsListedAsUnwritten = true;
                stay.NextUnwritten = first;
                first = stay;
            }
        }

        /// <summary>Moves all stays from this list to taken.</summary>
        public void TakeAll(List<LocalStay> taken)
        {
            lock (gate)
            {
                while (first != null)
                {
                    var stay = first;
                    first = stay.NextUnwritten;
                    stay.NextUnwritten = null;
                    stay.IsListedAsUnwritten = false;
                    taken.Add(stay);
                }
            }
        }
    }
}
