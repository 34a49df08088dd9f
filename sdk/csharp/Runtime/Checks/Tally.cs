using System;
using System.Collections.Generic;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The calls of one RPC that were plainly accepted in process since the last report.</summary>
    internal sealed class AcceptedCount
    {
        private long count;

        public void Add() => Interlocked.Increment(ref count);

        public long Take() => Interlocked.Read(ref count) == 0 ? 0 : Interlocked.Exchange(ref count, 0);
    }

    /// <summary>Refusals that have the same RPC, reason and sender.</summary>
    internal struct TallyLine
    {
        public int RpcId;
        public bool Shadow;

        /// <summary>Whether to report the message of <see cref="First"/>.</summary>
        public bool IsExplained;

        public string Identity;
        public Ruling First;
        public long Count;

        public uint Hash;

        /// <summary>The next line of the same bucket, counted from 1.</summary>
        public int Next;
    }

    /// <summary>Sums up the verdicts given in process, which the cluster would otherwise never see. Adding one allocates nothing.</summary>
    internal sealed class Tally
    {
        // Past the first bound a line loses its identity, and past the second its id. What is left has a line for each reason.
        private const int MaxLinesWithIdentity = 1024, MaxLinesWithId = 2000, MaxLines = 2048;
        private const int BucketBits = 12;

        // A hash table of fixed size, whose lines are changed in place.
        private readonly TallyLine[] lines = new TallyLine[MaxLines];
        private readonly int[] buckets = new int[1 << BucketBits];
        private readonly Dictionary<(string Reason, bool Shadow), long> reported = new();
        private int count;
        private long dropped;

        public void Add(int rpcId, string? sender, in Verdict verdict)
        {
            var isNamed = verdict.Ruling.Reason != null && sender != null && Texts.IsName(sender);
            Add(rpcId, isNamed ? sender! : "", isNamed ? sender!.GetHashCode() : 0, verdict);
        }

        /// <summary>For an identity that is known to be valid.</summary>
        public void Add(int rpcId, string identity, int identityHash, in Verdict verdict)
        {
            if (verdict.Ruling.Reason == null)
            {
                verdict.Ruling.Rule!.Accepted.Add();
                return;
            }
            lock (lines)
            {
                if (TryCount(rpcId, identity, identityHash, verdict, MaxLinesWithIdentity)) return;
                if (identity.Length > 0) dropped++;
                if (!TryCount(rpcId, "", 0, verdict, MaxLinesWithId)) TryCount(0, "", 0, verdict, MaxLines);
            }
        }

        /// <summary>Empties the tally. lostIdentities is the refusals whose sender found no room.</summary>
        public TallyLine[] Take(out long lostIdentities)
        {
            lock (lines)
            {
                lostIdentities = dropped;
                if (count == 0) return Array.Empty<TallyLine>();
                var taken = new TallyLine[count];
                Array.Copy(lines, taken, count);
                foreach (var line in taken) reported[(line.First.Reason!, line.Shadow)] = reported.GetValueOrDefault((line.First.Reason!, line.Shadow)) + line.Count;
                Array.Clear(lines, 0, count);
                Array.Clear(buckets, 0, buckets.Length);
                count = 0;
                dropped = 0;
                return taken;
            }
        }

        /// <summary>Counts all refusals so far by reason: those that shadow waived, or the others.</summary>
        public IReadOnlyDictionary<string, long> Totals(bool shadow)
        {
            var totals = new Dictionary<string, long>();
            lock (lines)
            {
                foreach (var total in reported)
                {
                    if (total.Key.Shadow == shadow) totals[total.Key.Reason] = total.Value;
                }
                for (var at = 0; at < count; at++)
                {
                    var reason = lines[at].First.Reason!;
                    if (lines[at].Shadow == shadow) totals[reason] = totals.GetValueOrDefault(reason) + lines[at].Count;
                }
            }
            return totals;
        }

        /// <summary>Counts the refusal in its line. It begins that line only while there are fewer than most.</summary>
        private bool TryCount(int rpcId, string identity, int identityHash, in Verdict verdict, int most)
        {
            var hash = (uint)(identityHash + rpcId) * 2654435761; // Fibonacci hashing
            ref var bucket = ref buckets[hash >> (32 - BucketBits)];
            for (var number = bucket; number != 0; number = lines[number - 1].Next)
            {
                ref var line = ref lines[number - 1];
                if (line.Hash != hash || line.RpcId != rpcId) continue;
                if (line.Shadow != verdict.Accepted || line.Identity != identity || line.First.Reason != verdict.Ruling.Reason) continue;
                line.Count++;
                return true;
            }
            if (count >= most) return false;
            lines[count] = new TallyLine
            {
                RpcId = rpcId,
                Shadow = verdict.Accepted,
                IsExplained = count < MaxLinesWithIdentity,
                Identity = identity,
                First = verdict.Ruling,
                Count = 1,
                Hash = hash,
                Next = bucket,
            };
            count++;
            bucket = count;
            return true;
        }
    }
}
