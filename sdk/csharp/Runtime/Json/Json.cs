using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Shardwarden
{
    /// <summary>A parsed JSON value. A missing field reads as zero, false or empty, as everywhere in the API.</summary>
    internal sealed class Json
    {
        private static readonly Dictionary<string, Json> NoFields = new Dictionary<string, Json>();
        public static readonly Json Null = new Json("null");

        private readonly string scalar = "";
        private readonly bool quoted;

        public Json(string scalar, bool quoted = false)
        {
            this.scalar = scalar;
            this.quoted = quoted;
        }

        public Json(List<Json> items) => Items = items;

        public Json(Dictionary<string, Json> fields) => Fields = fields;

        public IReadOnlyList<Json> Items { get; } = Array.Empty<Json>();

        public IReadOnlyDictionary<string, Json> Fields { get; } = NoFields;

        public string Text => quoted ? scalar : "";

        public bool Bool => scalar == "true";

        public int Int => (int)Long;

        public long Long => long.TryParse(scalar, NumberStyles.Integer, CultureInfo.InvariantCulture, out var number) ? number : 0;

        public double Double => double.TryParse(scalar, NumberStyles.Float, CultureInfo.InvariantCulture, out var number) ? number : 0;

        public string[] Texts => List(item => item.Text);

        public bool IsZero => Items.Count == 0 && Fields.Count == 0 && (quoted ? scalar.Length == 0 : !Bool && Double == 0);

        public Json this[string name] => Fields.TryGetValue(name, out var value) ? value : Null;

        public T[] List<T>(Func<Json, T> read) => Items.Count == 0 ? Array.Empty<T>() : Items.Select(read).ToArray();
    }
}
