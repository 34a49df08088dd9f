using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>The client's copy of the definitions. It is replaced whole, so reading takes no lock.</summary>
    internal sealed class Mirror
    {
        private readonly Lanes refreshes = new Lanes();
        private readonly Cluster cluster;
        private volatile View view = new View(-1, new Dictionary<int, Definition>());

        public Mirror(Cluster cluster) => this.cluster = cluster;

        /// <summary>-1 until there is a copy.</summary>
        public long Revision => view.Revision;

        public Definition? Find(int id) => view.Definitions.TryGetValue(id, out var definition) ? definition : null;

        /// <summary>Fetches the registry, unless the copy has that revision. Null fetches it in any case.</summary>
        public Task Follow(long? revision) => refreshes.RunAlone(async () =>
        {
            if (revision == Revision) return false;
            var dump = await cluster.Post("/v1/registry/dump", new JsonObject(), cluster.NewDeadline(), cluster.Config.NodeTimeout);
            if (dump["stale"].Bool && dump["revision"].Long < Revision) return false; // that node is behind
            var definitions = dump["modules"].Items.SelectMany(module =>
                module["rpcs"].Items.Where(Definition.IsUnderstood).Select(rpc => Definition.FromJson(module["name"].Text, rpc)));
            view = new View(dump["revision"].Long, definitions.ToDictionary(definition => definition.Id));
            return true;
        });

        private sealed class View
        {
            public View(long revision, Dictionary<int, Definition> definitions) => (Revision, Definitions) = (revision, definitions);

            public long Revision { get; }

            public Dictionary<int, Definition> Definitions { get; }
        }
    }
}
