using System.Collections.Generic;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>The client's copy of the definitions. It is replaced whole, so reading takes no lock.</summary>
    internal sealed class RegistryCopy
    {
        private readonly KeyedTaskQueue refreshes = new KeyedTaskQueue();
        private readonly Cluster cluster;
        private volatile View view = new View(-1, "", new Dictionary<int, Rule>());

        public RegistryCopy(Cluster cluster) => this.cluster = cluster;

        /// <summary>-1 until there is a copy.</summary>
        public long Revision => view.Revision;

        public IEnumerable<Rule> Rules => view.Rules.Values;

        public Rule? FindRule(int id) => view.Rules.TryGetValue(id, out var rule) ? rule : null;

        /// <summary>Returns null also for a definition that this client does not understand.</summary>
        public Definition? Find(int id) => FindRule(id) is { Understood: true } rule ? rule.Definition : null;

        /// <summary>Fetches what has changed, unless the copy is at that revision. With null, it always asks.</summary>
        public Task Refresh(long? revision) => refreshes.RunExclusive(async () =>
        {
            var old = view;
            if (revision == old.Revision) return false;
            // An older node does not know "since", and then sends the whole registry.
            JsonObject Body(bool withSince) => new JsonObject().Add("since", withSince ? old.Fingerprint : null);
            var dump = await cluster.PostToAnyVersion("/v1/registry/dump", Body, old.Fingerprint.Length > 0, cluster.NewDeadline(), cluster.Config.NodeTimeout);
            if (dump["stale"].Bool && dump["revision"].Long < old.Revision) return false; // that node is behind
            var rules = dump["changes_only"].Bool ? new Dictionary<int, Rule>(old.Rules) : new Dictionary<int, Rule>();
            Merge(dump, rules);
            view = new View(dump["revision"].Long, dump["fingerprint"].Text, rules);
            return true;
        });

        private void Merge(Json dump, Dictionary<int, Rule> rules)
        {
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
        }

        private sealed class View
        {
            public View(long revision, string fingerprint, Dictionary<int, Rule> rules)
            {
                Revision = revision;
                Fingerprint = fingerprint;
                Rules = rules;
            }

            public long Revision { get; }

            public string Fingerprint { get; }

            public Dictionary<int, Rule> Rules { get; }
        }
    }
}
