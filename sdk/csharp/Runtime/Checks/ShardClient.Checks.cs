using System;
using System.Collections.Generic;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>Once a second, gets a line for each player, RPC and reason that the client refused by itself.</summary>
        public event Action<string>? Log;

        /// <summary>
        /// Judges one received call. Ask before the payload is read. One sender's verdicts
        /// come in the order of their calls. If no node answers, the reason is unavailable.
        /// </summary>
        public void Check(in Call call, Action<Verdict> done) =>
            checker.Check(call, localStays.FindDecider(call.Sender.Identity), done ?? throw new ArgumentNullException(nameof(done)));

        /// <summary>
        /// Gives the verdict at once if the stateless rules settle the call. Otherwise the call
        /// has an interval or an id that the copy lacks, and needs <see cref="Check"/>.
        /// For a joined sender, this is <see cref="JoinedPlayer.TryCheck"/>.
        /// </summary>
        public bool TryCheck(in Call call, out Verdict verdict) => checker.TryCheck(call, localStays.FindDecider(call.Sender.Identity), out verdict);

        /// <summary>Tells the cluster that the payload of an accepted call could not be read. Handlers do so by themselves.</summary>
        public void ReportPayloadFailure(int rpcId, string? identity = null) => payloadFailures.Report(rpcId, identity);

        /// <summary>Counts, by reason, the calls that the client refused by itself.</summary>
        public IReadOnlyDictionary<string, long> RefusalCounts() => checker.Tally.Totals(shadow: false);

        /// <summary>The same for the calls that shadow let through.</summary>
        public IReadOnlyDictionary<string, long> ShadowRefusalCounts() => checker.Tally.Totals(shadow: true);
    }
}
