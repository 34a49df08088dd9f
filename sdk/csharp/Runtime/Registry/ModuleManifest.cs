using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>One module of a manifest: a mod or addon, and the ids that it owns.</summary>
    public sealed class ModuleManifest
    {
        /// <summary>Required.</summary>
        public string Name { get; set; } = "";

        /// <summary>With a version, <see cref="Rpcs"/> is the whole module. A higher one replaces the rules; a lower one changes nothing.</summary>
        public int Version { get; set; }

        /// <summary>Includes both ends. May be left out once registered.</summary>
        public (int Min, int Max)? Range { get; set; }

        /// <summary>Further ids that no other module may take.</summary>
        public IList<int> ReservedIds { get; } = new List<int>();

        /// <summary>The module's definitions.</summary>
        public IList<Definition> Rpcs { get; } = new List<Definition>();

        /// <summary>Names of RPCs to retire.</summary>
        public IList<string> Retire { get; } = new List<string>();

        internal JsonObject ToJson()
        {
            var json = new JsonObject().Add("name", Name).Add("version", Version).Add("retire", Retire)
                .RawList("reserved_ids", ReservedIds.Select(id => JsonObject.Number(id))).Add("rpcs", Rpcs.Select(rpc => rpc.ToJson()));
            return Range is var (min, max) ? json.Add("range", new JsonObject().Required("min", min).Required("max", max)) : json;
        }
    }

    /// <summary>What became of one declared item that was not already registered exactly so.</summary>
    public sealed class Change
    {
        private readonly Json json;

        internal Change(Json json) => this.json = json;

        /// <summary>version, range, reserved_id or rpc.</summary>
        public string Kind => json["kind"].Text;
        /// <summary>Such as created, updated, renamed or retired. After differs or superseded, the registered rules stand.</summary>
        public string Outcome => json["outcome"].Text;
        /// <summary>The item's module.</summary>
        public string Module => json["module"].Text;
        /// <summary>Of an RPC.</summary>
        public string Name => json["name"].Text;
        /// <summary>Of an RPC, or the reserved one.</summary>
        public int Id => json["id"].Int;
        /// <summary>The rules that differ or were updated.</summary>
        public IReadOnlyList<string> Fields => json["fields"].Texts;
        /// <summary>For people.</summary>
        public string Detail => json["detail"].Text;
    }
}
