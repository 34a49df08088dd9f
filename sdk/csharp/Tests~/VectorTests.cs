using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class VectorTests : Test
    {
        private readonly Json file = JsonReader.Parse(File.ReadAllText(Rig.Get("vectors")));

        public void LocalVerdictsMatchTheVectors()
        {
            var rules = file["rpcs"].List(rpc => new Rule(Definition.FromJson("V", rpc), "here")).ToDictionary(rule => rule.Definition.Id);
            Assert.True(file["vectors"].Items.Count > 0, "vectors");
            foreach (var vector in file["vectors"].Items)
            {
                var call = ReadCall(vector["call"]);
                var result = new RuleResult { Rule = rules.GetValueOrDefault(call.RpcId) };
                StatelessRules.Passes(result.Rule, call, ref result);
                Compare(vector, new Verdict(result));
            }
        }

        public void VerdictsFromANodeMatchTheVectors()
        {
            var shard = Start();
            var module = new ModuleManifest { Name = "V", Range = (1, 99) };
            foreach (var rpc in file["rpcs"].Items) module.Rpcs.Add(Definition.FromJson("V", rpc));
            Value<IReadOnlyList<Change>>(done => shard.Apply(new[] { module }, done));
            using var direct = new Cluster(Config("a").ValidatedCopy());
            foreach (var vector in file["vectors"].Items)
            {
                var call = ReadCall(vector["call"]);
                Compare(vector, Check(shard, call));
                var wire = call.ToJson(call.CallId);
                if (!Texts.IsUnicode(wire.ToString())) continue; // which the client never sends
                Compare(vector, Verdict.FromJson(direct.Post("/v1/check", direct.Body().Add("calls", new[] { wire })).Result["verdicts"].Items[0]));
            }
        }

        private static void Compare(Json vector, Verdict verdict)
        {
            var name = vector["name"].Text;
            var refusal = verdict.Refusal ?? verdict.Shadow;
            Assert.Equal((vector["reason"].Text, vector["message"].Text), (refusal?.Reason ?? "", refusal?.Message ?? ""), name);
            Assert.Equal(vector["reason"].IsZero || vector["shadow"].Bool, verdict.Accepted, name);
        }

        private static Call ReadCall(Json call)
        {
            Json player = call["sender"]["player"];
            Json target = call["target"];
            return new Call
            {
                RpcId = call["rpc_id"].Int, Side = call["side"].Text == "client" ? Side.Client : Side.Server, Singleplayer = call["singleplayer"].Bool,
                CallId = Text(call["call_id"]), Method = Text(call["method"]),
                Sender =
                {
                    Identity = Text(call["sender"]["identity"]),
                    Player = { Identity = Text(player["identity"]), Alive = player["alive"].Bool, Position = ReadPosition(player["position"]) },
                },
                Target = { Id = Text(target["id"]), Kinds = target["kinds"].List(Text), Owner = Text(target["owner"]), Position = ReadPosition(target["position"]) },
            };
        }

        private static string Text(Json text) => text.Text.Replace('\u2426', '\ud800');

        private static Position ReadPosition(Json position)
        {
            var xyz = position.List(number => number.Text switch
            {
                "NaN" => double.NaN,
                "+Inf" => double.PositiveInfinity,
                "-Inf" => double.NegativeInfinity,
                _ => number.Double,
            });
            return xyz.Length == 0 ? default : new Position(xyz[0], xyz[1], xyz[2]);
        }
    }
}
