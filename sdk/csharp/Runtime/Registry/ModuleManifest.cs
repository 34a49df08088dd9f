using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>One module of a manifest: a mod or addon, and the ids that it owns.</summary>
    public sealed class ModuleManifest
    {
        /// <summary>The module's name. It is required.</summary>
        public string Name { get; set; } = "";

        /// <summary>
        /// If set, <see cref="Rpcs"/> must list the whole module. A higher version than the registered one replaces the rules,
        /// and a lower one changes nothing.
        /// </summary>
        public int Version { get; set; }

        /// <summary>The module's ids, including both ends. It may be left out once the module is registered.</summary>
        public (int Min, int Max)? Range { get; set; }

        /// <summary>Ids outside the range that no other module may take.</summary>
        public IList<int> ReservedIds { get; } = new List<int>();

        /// <summary>The module's definitions.</summary>
        public IList<Definition> Rpcs { get; } = new List<Definition>();

        /// <summary>Names of RPCs to retire.</summary>
        public IList<string> Retire { get; } = new List<string>();

        internal JsonObject ToJson()
        {
            var json = new JsonObject()
                .Add("name", Name)
                .Add("version", Version)
                .Add("retire", Retire)
                .RawList("reserved_ids", ReservedIds.Select(id => JsonObject.Number(id)))
                .Add("rpcs", Rpcs.Select(rpc => rpc.ToJson()));
            if (Range is var (min, max)) json.Add("range", new JsonObject().Required("min", min).Required("max", max));
            return json;
        }
    }

    /// <summary>What <see cref="ShardClient.Apply"/> did with one item of a manifest that differed from the registry.</summary>
    public sealed class Change
    {
        private readonly Json json;

        internal Change(Json json) => this.json = json;

        /// <summary>The kind of item: version, range, reserved_id or rpc.</summary>
        public string Kind => json["kind"].Text;
        /// <summary>
        /// For example created, updated, renamed or retired. With differs or superseded, the registered rules were left
        /// unchanged.
        /// </summary>
        public string Outcome => json["outcome"].Text;
        /// <summary>The item's module.</summary>
        public string Module => json["module"].Text;
        /// <summary>The RPC's name, if the item is an RPC.</summary>
        public string Name => json["name"].Text;
        /// <summary>The RPC's id, or the reserved id.</summary>
        public int Id => json["id"].Int;
        /// <summary>The rules that differ or were updated.</summary>
        public IReadOnlyList<string> Fields => json["fields"].Texts;
        /// <summary>A description for people to read.</summary>
        public string Detail => json["detail"].Text;
    }
}
