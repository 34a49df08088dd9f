using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Shardwarden
{
    /// <summary>An interval as it is sent to and from the cluster: a key, and the time until it closes.</summary>
    internal readonly struct OpenInterval
    {
        // Leaves room for the rest of a batch within a node's limit of 4 MiB for a request.
        private const int MaxListBytes = 3 << 20;

        public OpenInterval(in IntervalKey key, long leftMs)
        {
            Key = key;
            LeftMs = leftMs;
        }

        public IntervalKey Key { get; }

        public long LeftMs { get; }

        public static long RoundUpToMs(long ticks) => (ticks + TimeSpan.TicksPerMillisecond - 1) / TimeSpan.TicksPerMillisecond;

        /// <summary>Skips intervals that apply only on another shard. The store keeps those.</summary>
        public static List<OpenInterval> ReadAll(Json list, string shard)
        {
            var intervals = new List<OpenInterval>();
            foreach (var json in list.Items)
            {
                var named = json["shard"].Text;
                if (named.Length > 0 && named != shard) continue;
                var key = new IntervalKey(json["rpc_id"].Int, json["target_id"].Text, json["method"].Text, named.Length > 0);
                intervals.Add(new OpenInterval(key, json["left_ms"].Long));
            }
            return intervals;
        }

        /// <summary>If a request cannot hold them all, those that close first are left out.</summary>
        public static IEnumerable<string> WriteAll(List<OpenInterval> intervals, string shard)
        {
            var bytes = 0;
            foreach (var interval in intervals.OrderByDescending(one => one.LeftMs))
            {
                var json = interval.ToJson(shard);
                bytes += Encoding.UTF8.GetByteCount(json) + 1;
                if (bytes > MaxListBytes) break;
                yield return json;
            }
        }

        private string ToJson(string shard) => new JsonObject()
            .Required("rpc_id", Key.RpcId)
            .Add("target_id", Key.Target)
            .Add("method", Key.Method)
            .Add("shard", Key.PerShard ? shard : null)
            .Add("left_ms", LeftMs)
            .ToString();
    }
}
