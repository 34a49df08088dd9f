using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        /// <summary>The revision of the client's copy of the registry, or -1 until it has one.</summary>
        public long Revision => mirror.Revision;

        /// <summary>Looks up an id in the client's copy of the registry.</summary>
        public Definition? FindDefinition(int id) => mirror.Find(id)?.Copy();

        /// <summary>
        /// Registers modules, whole or not at all. Every shard may apply the same ones at every
        /// start. It succeeds on differs and superseded too, so look at the changes.
        /// </summary>
        /// <param name="modules">The manifest.</param>
        /// <param name="done">Gets every item that was not already registered exactly so.</param>
        /// <param name="replace">Changes the rules of RPCs that are registered with others.</param>
        public void Apply(IEnumerable<ModuleManifest> modules, Action<Result<IReadOnlyList<Change>>>? done = null, bool replace = false) =>
            mailbox.Answer(done, () =>
            {
                var body = new JsonObject().Add("modules", modules.Select(module => module.ToJson())).Add("replace", replace);
                return Task.Run(() => Register(body));
            });

        /// <summary>Compares modules with the registry, and answers exactly which RPCs differ. None means a match.</summary>
        public void Handshake(IEnumerable<PresentedModule> modules, Action<Result<IReadOnlyList<Mismatch>>> done) =>
            Read("/v1/registry/handshake", done, body => body.Add("modules", modules.Select(module => module.ToJson())),
                reply => reply["mismatches"].List(json => new Mismatch(json)));

        /// <summary>Answers a registered module's fingerprints, as <see cref="Handshake"/> takes them.</summary>
        public void Fingerprints(string module, Action<Result<PresentedModule>> done) =>
            Read("/v1/registry/dump", done, body => body.Add("module", module).Add("fingerprints", true),
                reply => reply["fingerprints"].List(PresentedModule.FromJson).FirstOrDefault(found => found.Name == module)
                    ?? throw new ShardwardenException("not_found", $"module {Texts.Quote(module)} is not registered"));

        private void Read<T>(string route, Action<Result<T>> done, Func<JsonObject, JsonObject> write, Func<Json, T> read) => mailbox.Answer(done, () =>
        {
            var body = write(new JsonObject());
            return Task.Run(async () => read(await cluster.Post(route, body)));
        });

        private async Task<IReadOnlyList<Change>> Register(JsonObject body)
        {
            // The node may be waiting for an election, which no other node would hasten.
            var reply = await cluster.Post("/v1/registry/apply", body, cluster.NewDeadline(), slowBy: cluster.Config.Timeout / 3);
            // If this fails, a heartbeat brings the copy; until then a node is asked.
            await Task.WhenAny(mirror.Follow(reply["revision"].Long));
            return reply["changes"].List(json => new Change(json));
        }
    }
}
