using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using static System.FormattableString;

namespace Shardwarden
{
    /// <summary>Empties the tally in the background, and reports it to the cluster and to the Log event.</summary>
    internal sealed class Reporter
    {
        private const int MaxLines = 4096;
        private const int MaxLogLines = 100;

        private readonly Cluster cluster;
        private readonly RegistryCopy registry;
        private readonly CallbackQueue callbacks;
        private readonly Tally tally;
        private readonly Func<Action<string>?> log;

        public Reporter(Cluster cluster, RegistryCopy registry, CallbackQueue callbacks, Tally tally, Func<Action<string>?> log)
        {
            this.cluster = cluster;
            this.registry = registry;
            this.callbacks = callbacks;
            this.tally = tally;
            this.log = log;
            Worker = new Worker(Report);
        }

        public Worker Worker { get; }

        private static long Capped(long count) => Math.Min(count, int.MaxValue);

        private static string Cut(string message)
        {
            if (message.Length <= Texts.MaxBytes) return message;
            var splitsPair = char.IsLowSurrogate(message, Texts.MaxBytes);
            return message.Substring(0, splitsPair ? Texts.MaxBytes - 1 : Texts.MaxBytes);
        }

        private static JsonObject ToJson(TallyLine line) => new JsonObject()
            .Add("rpc_id", line.RpcId)
            .Add("reason", line.First.Reason)
            .Add("shadow", line.Shadow)
            .Add("identity", line.Identity)
            .Add("count", Capped(line.Count))
            .Add("message", line.IsExplained ? Cut(line.First.Message) : null);

        private static string ToText(TallyLine line)
        {
            var verb = line.Shadow ? "would refuse" : "refused";
            return Invariant($"{verb} {line.Count} of RPC {line.RpcId} from {Texts.Quote(line.Identity)}: {line.First.ToRefusal()}");
        }

        private async Task<bool> Report()
        {
            var refusals = tally.Take(out var lostIdentities);
            Log(refusals);
            var lines = refusals.Select(ToJson).ToList();
            foreach (var rule in registry.Rules)
            {
                if (lines.Count >= MaxLines) break; // the remaining counts wait for the next report
                var accepted = rule.Accepted.Take();
                if (accepted > 0) lines.Add(new JsonObject().Add("rpc_id", rule.Definition.Id).Add("count", Capped(accepted)));
            }
            if (lines.Count == 0) return false;
            var body = cluster.Body().Add("dropped", Capped(lostIdentities)).Add("request_id", cluster.NewId()).Add("verdicts", lines);
            await callbacks.RunReportingFailure("a report of verdicts", () => cluster.Post("/v1/verdicts/report", body));
            return false; // verdicts given meanwhile wait for the next report
        }

        private void Log(TallyLine[] refusals)
        {
            if (refusals.Length == 0 || log() == null) return;
            var texts = new List<string>(refusals.Take(MaxLogLines).Select(ToText));
            var further = refusals.Skip(MaxLogLines).Sum(line => line.Count);
            if (further > 0) texts.Add(Invariant($"and {further} more refusals"));
            foreach (var text in texts) callbacks.Notify(log, text);
        }
    }
}
