using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Shardwarden
{
    /// <summary>Builds a JSON object. Add leaves out zero values, since the API treats a missing field as zero.</summary>
    internal sealed class JsonObject
    {
        private readonly StringBuilder text = new StringBuilder("{");

        public JsonObject Add(string name, string? value) => string.IsNullOrEmpty(value) ? this : Raw(name, Quote(value));

        public JsonObject Add(string name, bool value) => value ? Raw(name, "true") : this;

        public JsonObject Add(string name, long value) => value == 0 ? this : Required(name, value);

        public JsonObject Add(string name, double value) => value == 0 ? this : Raw(name, Number(value));

        public JsonObject Add(string name, JsonObject value) => value.text.Length == 1 ? this : Raw(name, value.ToString());

        public JsonObject Add(string name, IEnumerable<string>? values) => values == null ? this : RawList(name, values.Select(Quote));

        public JsonObject Add(string name, IEnumerable<JsonObject> values) => RawList(name, values.Select(value => value.ToString()));

        public JsonObject Required(string name, long value) => Raw(name, value.ToString(CultureInfo.InvariantCulture));

        public JsonObject RawList(string name, IEnumerable<string> values)
        {
            var joined = string.Join(",", values);
            return joined.Length == 0 ? this : Raw(name, "[" + joined + "]");
        }

        public JsonObject Raw(string name, string json)
        {
            text.Append(text.Length > 1 ? ",\"" : "\"").Append(name).Append("\":").Append(json);
            return this;
        }

        public override string ToString() => text + "}";

        // Seventeen digits always parse back to the same double. The format "R" does not on every runtime.
        public static string Number(double value) =>
            double.IsFinite(value) ? value.ToString("G17", CultureInfo.InvariantCulture) : Quote(Texts.Number(value));

        public static string Quote(string? value)
        {
            var quoted = new StringBuilder("\"");
            foreach (var c in value ?? "")
            {
                if (c < ' ') quoted.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture));
                else if (c is '"' or '\\') quoted.Append('\\').Append(c);
                else quoted.Append(c);
            }
            return quoted.Append('"').ToString();
        }
    }
}
