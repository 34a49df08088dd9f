using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>The revision of the client's copy of the registry, or -1 until it has one.</summary>
        public long Revision => registry.Revision;

        /// <summary>Looks up an id in the client's copy of the registry.</summary>
        public Definition? FindDefinition(int id) => registry.Find(id)?.Copy();

        /// <summary>
        /// Registers modules: all of them, or none if there is a conflict. It is safe for every shard to apply the same modules
        /// at every start. It also succeeds when the registered rules are left unchanged (differs or superseded), so check the
        /// changes.
        /// </summary>
        /// <param name="modules">The modules of the manifest.</param>
        /// <param name="done">Receives a change for each item that differed from the registry.</param>
        /// <param name="replace">Whether to overwrite the rules of RPCs that are already registered with different ones.</param>
        public void Apply(IEnumerable<ModuleManifest> modules, Action<Result<IReadOnlyList<Change>>>? done = null, bool replace = false) =>
            callbacks.StartRequest(done, () =>
            {
                var body = new JsonObject().Add("modules", modules.Select(module => module.ToJson())).Add("replace", replace);
                return Task.Run(() => Register(body));
            });

        /// <summary>Compares modules with the registry. The result lists every difference, and is empty if they match.</summary>
        public void Handshake(IEnumerable<PresentedModule> modules, Action<Result<IReadOnlyList<Mismatch>>> done) =>
            Read("/v1/registry/handshake", done, body => body.Add("modules", modules.Select(module => module.ToJson())),
                reply => reply["mismatches"].List(json => new Mismatch(json)));

        /// <summary>Fetches a registered module's fingerprints, in the form that <see cref="Handshake"/> takes.</summary>
        public void Fingerprints(string module, Action<Result<PresentedModule>> done) =>
            Read("/v1/registry/dump", done, body => body.Add("module", module).Add("fingerprints", true),
                reply => reply["fingerprints"].List(PresentedModule.FromJson).FirstOrDefault(found => found.Name == module)
                    ?? throw new ShardwardenException("not_found", $"module {Texts.Quote(module)} is not registered"));

        private void Read<T>(string route, Action<Result<T>> done, Func<JsonObject, JsonObject> write, Func<Json, T> read) => callbacks.StartRequest(done, () =>
        {
            var body = write(new JsonObject());
            return Task.Run(async () => read(await cluster.Post(route, body)));
        });

        private async Task<IReadOnlyList<Change>> Register(JsonObject body)
        {
            // Allow extra time: the node may be waiting for an election, and trying another node would not be faster.
            var reply = await cluster.Post("/v1/registry/apply", body, cluster.NewDeadline(), extraTime: cluster.Config.Timeout / 3);
            // A failure is ignored: a heartbeat refreshes the copy later, and until then a node checks the new ids.
            await Task.WhenAny(registry.Refresh(reply["revision"].Long));
            return reply["changes"].List(json => new Change(json));
        }
    }
}
