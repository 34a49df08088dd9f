using System;
using System.Collections.Generic;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>
        /// Judges one received call. Ask before the payload is read. One sender's verdicts
        /// come in the order of their calls. If no node answers, the reason is unavailable.
        /// </summary>
        public void Check(in Call call, Action<Verdict> done) => checker.Check(call, done ?? throw new ArgumentNullException(nameof(done)));

        /// <summary>
        /// Gives the verdict at once if the stateless rules settle the call. Otherwise the call
        /// has an interval or an id that the copy lacks, and needs <see cref="Check"/>.
        /// </summary>
        public bool TryCheck(in Call call, out Verdict verdict) => checker.TryCheck(call, out verdict);

        /// <summary>Tells the cluster that the payload of an accepted call could not be read. Handlers do so by themselves.</summary>
        public void ReportPayloadFailure(int rpcId, string? identity = null) => payloadFailures.Report(rpcId, identity);

        /// <summary>Counts, by reason, the calls that the client refused by itself.</summary>
        public IReadOnlyDictionary<string, long> RefusalCounts() => tally.Refusals.Snapshot();

        /// <summary>The same for the calls that shadow let through.</summary>
        public IReadOnlyDictionary<string, long> ShadowRefusalCounts() => tally.ShadowRefusals.Snapshot();
    }
}
