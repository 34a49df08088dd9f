using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>
    /// A module as a shard or game client knows it, for <see cref="ShardClient.Handshake"/>. Set one of Version, Fingerprint,
    /// RpcFingerprints and Rpcs. If several are set, the last in that order is used.
    /// </summary>
    public sealed class PresentedModule
    {
        /// <summary>The module's name. It is required.</summary>
        public string Name { get; set; } = "";

        /// <summary>The version of the module that the shard or game client was built with.</summary>
        public int Version { get; set; }

        /// <summary>The fingerprint of all the module's RPCs that are not retired.</summary>
        public string? Fingerprint { get; set; }

        /// <summary>The fingerprint of each RPC, by id.</summary>
        public IDictionary<int, string> RpcFingerprints { get; } = new Dictionary<int, string>();

        /// <summary>The definitions themselves.</summary>
        public IList<Definition> Rpcs { get; } = new List<Definition>();

        internal static PresentedModule FromJson(Json json)
        {
            var module = new PresentedModule { Name = json["name"].Text, Version = json["version"].Int, Fingerprint = json["fingerprint"].Text };
            foreach (var rpc in json["rpc_fingerprints"].Items) module.RpcFingerprints[rpc["id"].Int] = rpc["fingerprint"].Text;
            return module;
        }

        internal JsonObject ToJson() => new JsonObject()
            .Add("name", Name)
            .Add("version", Version)
            .Add("fingerprint", Fingerprint)
            .Add("rpc_fingerprints", RpcFingerprints.Select(rpc => new JsonObject().Required("id", rpc.Key).Add("fingerprint", rpc.Value)))
            .Add("rpcs", Rpcs.Select(rpc => rpc.ToJson()));
    }

    /// <summary>One difference between a presented module and the registry.</summary>
    public sealed class Mismatch
    {
        private readonly Json json;

        internal Mismatch(Json json) => this.json = json;

        /// <summary>For an RPC: differs, retired, unregistered or missing. For a module: unknown_module or unknown_release.</summary>
        public string Reason => json["reason"].Text;
        /// <summary>The module that was presented.</summary>
        public string Module => json["module"].Text;
        /// <summary>The RPC's name, where it is known.</summary>
        public string Name => json["name"].Text;
        /// <summary>The RPC's id, or 0.</summary>
        public int Id => json["id"].Int;
        /// <summary>The rules that differ, unless only the RPC's fingerprint was presented.</summary>
        public IReadOnlyList<string> Fields => json["fields"].Texts;
        /// <summary>A description for people to read. Values are shown as "presented -> registered".</summary>
        public string Detail => json["detail"].Text;
    }
}
