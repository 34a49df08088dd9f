using System;
using System.Linq;

namespace Shardwarden.Tests
{
    internal sealed class JsonTests : Test
    {
        public void ParsesValidJson()
        {
            var json = JsonReader.Parse(" {\"a\" : [1, -2.5e+1, true, null, {}, []], \"b\": \"\\u00e9\\ud83d\\ude00\\n\\/\\\\x\"}\r\n");
            Assert.Equal((1, -25.0, true, 6), (json["a"].Items[0].Int, json["a"].Items[1].Double, json["a"].Items[2].Bool, json["a"].Items.Count));
            Assert.Equal("é😀\n/\\x", json["b"].Text);
            Assert.True(json["absent"]["deeper"].IsZero, "absent is zero");
        }

        public void RejectsInvalidJson()
        {
            var bad = new[]
            {
                "", "{", "[1,]", "[,1]", "{\"a\":1,}", "{\"a\" 1}", "{a:1}", "{\"a\":1,\"a\":2}", "01", "1.", "-", "+1", "1e", "NaN", "tru", "1 2", "1\0",
                "\"a", "\"\\", "\"\\x\"", "\"\\u12\"", "\"\\ud800\"", "\"a\nb\"", "{}, \"everyone\": true", new string('[', 100000),
            };
            foreach (var text in bad) Assert.Throws<FormatException>(() => JsonReader.Parse(text));
        }

        public void CharactersAndNumbersRoundTrip()
        {
            var text = string.Concat(Enumerable.Range(0, 0xD800).Select(code => (char)code)) + "😀";
            Assert.True(text == JsonReader.Parse(JsonObject.Quote(text)).Text, "the same text");
            var random = new Random(1);
            for (var i = 0; i < 2000; i++)
            {
                var number = (random.NextDouble() - 0.5) * Math.Pow(10, random.Next(-30, 30));
                Assert.Equal(number, JsonReader.Parse(JsonObject.Number(number)).Double);
            }
        }

        public void ADefinitionWithALaterRuleIsLeftToANode()
        {
            static bool Understood(string fields) => Definition.IsUnderstood(JsonReader.Parse(("{" + fields + "}").Replace('\'', '"')));
            Assert.True(Understood("'direction': 'client_to_server', 'a': 0, 'b': false, 'c': '', 'd': []"), "later rules that are not set do no harm");
            Assert.True(!Understood("'direction': 'client_to_server', 'max_speed': 0.5"), "a later rule");
            Assert.True(!Understood("'direction': 'client_to_client'"), "a later direction");
        }
    }
}
