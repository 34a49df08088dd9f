using System.Collections.Generic;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>The client's copy of the definitions. It is replaced whole, so reading takes no lock.</summary>
    internal sealed class RegistryCopy
    {
        private readonly KeyedTaskQueue refreshes = new KeyedTaskQueue();
        private readonly Cluster cluster;
        private volatile View view = new View(-1, new Dictionary<int, Rule>());

        public RegistryCopy(Cluster cluster) => this.cluster = cluster;

        /// <summary>-1 until there is a copy.</summary>
        public long Revision => view.Revision;

        public IEnumerable<Rule> Rules => view.Rules.Values;

        public Rule? FindRule(int id) => view.Rules.TryGetValue(id, out var rule) ? rule : null;

        /// <summary>Returns null also for a definition that this client does not understand.</summary>
        public Definition? Find(int id) => FindRule(id) is { Understood: true } rule ? rule.Definition : null;

        /// <summary>Fetches the registry unless the copy is at that revision. With null, it always fetches.</summary>
        public Task Refresh(long? revision) => refreshes.RunExclusive(async () =>
        {
            if (revision == Revision) return false;
            var dump = await cluster.Post("/v1/registry/dump", new JsonObject(), cluster.NewDeadline(), cluster.Config.NodeTimeout);
            if (dump["stale"].Bool && dump["revision"].Long < Revision) return false; // that node is behind
            view = new View(dump["revision"].Long, ReadRules(dump));
            return true;
        });

        private Dictionary<int, Rule> ReadRules(Json dump)
        {
            var rules = new Dictionary<int, Rule>();
            foreach (var module in dump["modules"].Items)
            {
                foreach (var rpc in module["rpcs"].Items)
                {
                    var definition = Definition.FromJson(module["name"].Text, rpc);
                    var rule = new Rule(definition, cluster.Config.Shard, Definition.IsUnderstood(rpc));
                    rule.Accepted = FindRule(definition.Id)?.Accepted ?? rule.Accepted;
                    rules[definition.Id] = rule;
                }
            }
            return rules;
        }

        private sealed class View
        {
            public View(long revision, Dictionary<int, Rule> rules)
            {
                Revision = revision;
                Rules = rules;
            }

            public long Revision { get; }

            public Dictionary<int, Rule> Rules { get; }
        }
    }
}
