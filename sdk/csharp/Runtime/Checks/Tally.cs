using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>Sums up the verdicts given in process, which the cluster would otherwise never see.</summary>
    internal sealed class Tally
    {
        // Past the first bound a line loses its identity, and past the second its id.
        private const int MaxLinesWithIdentity = 1024, MaxLinesWithId = 4000;

        private readonly Dictionary<(int RpcId, string Reason, bool Shadow, string Identity), (int Count, string? Message)> lines = new();
        private readonly Cluster cluster;
        private readonly Mailbox mailbox;
        private int dropped;

        public Tally(Cluster cluster, Mailbox mailbox) => (this.cluster, this.mailbox, Reporter) = (cluster, mailbox, new Worker(Report));

        public Counters Refusals { get; } = new Counters();

        public Counters ShadowRefusals { get; } = new Counters();

        public Worker Reporter { get; }

        public void Add(int rpcId, string? identity, in Verdict verdict)
        {
            var refusal = verdict.Refusal ?? verdict.Shadow;
            if (refusal != null) (verdict.Accepted ? ShadowRefusals : Refusals).Add(refusal.Reason);
            var named = refusal != null && Texts.RequiredFault("identity", identity) == null;
            var key = (RpcId: rpcId, refusal?.Reason ?? "", verdict.Shadow != null, Identity: named ? identity! : "");
            var message = refusal?.Message;
            lock (lines)
            {
                if (lines.Count >= MaxLinesWithIdentity && !lines.ContainsKey(key))
                {
                    if (named) dropped++;
                    (key.Identity, message) = ("", null);
                    if (lines.Count >= MaxLinesWithId && !lines.ContainsKey(key)) key.RpcId = 0;
                }
                lines.TryGetValue(key, out var line);
                lines[key] = (line.Count < int.MaxValue ? line.Count + 1 : line.Count, line.Message ?? message);
            }
        }

        private static string? Cut(string? message) =>
            message?.Length > Texts.MaxBytes ? message.Substring(0, Texts.MaxBytes - (char.IsLowSurrogate(message, Texts.MaxBytes) ? 1 : 0)) : message;

        private async Task<bool> Report()
        {
            KeyValuePair<(int RpcId, string Reason, bool Shadow, string Identity), (int Count, string? Message)>[] taken;
            var body = cluster.Body();
            lock (lines)
            {
                if (lines.Count == 0) return false;
                taken = lines.ToArray();
                body.Add("dropped", dropped);
                lines.Clear();
                dropped = 0;
            }
            body.Add("request_id", cluster.NewId()).Add("verdicts", taken.Select(line => new JsonObject()
                .Add("rpc_id", line.Key.RpcId).Add("reason", line.Key.Reason).Add("shadow", line.Key.Shadow).Add("identity", line.Key.Identity)
                .Add("count", line.Value.Count).Add("message", Cut(line.Value.Message))));
            try
            {
                await cluster.Post("/v1/verdicts/report", body);
            }
            catch (Exception error)
            {
                mailbox.Report("a report of verdicts", error);
            }
            return false; // what has come meanwhile waits for the next report
        }
    }
}
