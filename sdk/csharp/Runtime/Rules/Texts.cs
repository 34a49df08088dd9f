using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;
using static System.FormattableString;

namespace Shardwarden
{
    /// <summary>Measures, compares and prints text and numbers as a node does, in any culture.</summary>
    internal static class Texts
    {
        public const int MaxBytes = 256;

        /// <summary>Throws on what it cannot convert, where the default would substitute.</summary>
        public static readonly Encoding Utf8 = new UTF8Encoding(false, throwOnInvalidBytes: true);

        public static bool IsUnicode(string text)
        {
            for (var at = 0; at < text.Length; at++)
            {
                if (char.IsSurrogate(text[at]) && !char.IsSurrogatePair(text, at++)) return false;
            }
            return true;
        }

        /// <summary>Whether <see cref="Fault"/> finds nothing wrong. This allocates nothing.</summary>
        public static bool IsName(string text)
        {
            if (text.Length > MaxBytes) return false;
            var allBits = 0;
            foreach (var c in text) allBits |= c;
            var isAscii = allBits < 0x80;
            return isAscii || (IsUnicode(text) && Encoding.UTF8.GetByteCount(text) <= MaxBytes);
        }

        /// <summary>Says what is wrong with a name or id, or returns null.</summary>
        public static string? Fault(string field, string? value)
        {
            if (value == null) return null;
            if (value.Length > MaxBytes / 3 && Encoding.UTF8.GetByteCount(value) is var bytes and > MaxBytes)
            {
                return Invariant($"{field} is {bytes} bytes; the limit is {MaxBytes}");
            }
            return IsUnicode(value) ? null : field + " is not valid UTF-8";
        }

        public static string? RequiredFault(string field, string? value) =>
            string.IsNullOrEmpty(value) ? field + " is required" : Fault(field, value);

        public static string? ListFault(string field, IReadOnlyList<string>? values)
        {
            for (var i = 0; i < values?.Count; i++)
            {
                if (RequiredFault(field, values[i]) != null) return RequiredFault("an entry of " + field, values[i]);
            }
            return null;
        }

        /// <summary>Unicode's simple case folding. OrdinalIgnoreCase differs from it, and among runtimes.</summary>
        public static bool EqualFold(string a, string b)
        {
            if (a.Length != b.Length) return false;
            for (int i = 0, j = 0; i < a.Length;)
            {
                int left = NextCodePoint(a, ref i), right = NextCodePoint(b, ref j);
                if (left != right && Fold(left) != Fold(right)) return false;
            }
            return true;
        }

        /// <summary>Returns the least code point that differs from this one only in case.</summary>
        public static int Fold(int code)
        {
            var runs = CaseFolding.Runs;
            for (var i = 0; i < runs.Length && runs[i] <= code; i += 4)
            {
                if (code <= runs[i + 1] && (code - runs[i]) % runs[i + 2] == 0) return code - runs[i + 3];
            }
            return code;
        }

        /// <summary>Go's %q, for at most the length of a name.</summary>
        public static string Quote(string? text)
        {
            var quoted = new StringBuilder("\"");
            for (var at = 0; at < text?.Length && at < MaxBytes;)
            {
                var (start, code) = (at, NextCodePoint(text, ref at));
                var escape = code < 0x80 ? "\a\b\f\n\r\t\v\"\\".IndexOf((char)code) : -1;
                if (escape >= 0) quoted.Append('\\').Append("abfnrtv\"\\"[escape]);
                else if (code == ' ' || IsVisible(CharUnicodeInfo.GetUnicodeCategory(text, start))) quoted.Append(text, start, at - start);
                else if (code < 0x80) quoted.Append(Invariant($"\\x{code:x2}"));
                else if (code < 0x10000) quoted.Append(Invariant($"\\u{code:x4}"));
                else quoted.Append(Invariant($"\\U{code:x8}"));
            }
            return quoted.Append('"').ToString();
        }

        /// <summary>Go's %v: the fewest digits that read back as the same number.</summary>
        public static string Number(double value)
        {
            if (!double.IsFinite(value)) return double.IsNaN(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
            if (value < 0) return "-" + Number(-value);
            var (digits, exponent) = ShortestDigits(value);
            if (exponent is < -4 or >= 6) return (digits.Length > 1 ? digits.Insert(1, ".") : digits) + Invariant($"e{exponent:+00;-00}");
            if (exponent < 0) return "0." + new string('0', -exponent - 1) + digits;
            return digits.Length > exponent + 1 ? digits.Insert(exponent + 1, ".") : digits.PadRight(exponent + 1, '0');
        }

        private static (string Digits, int Exponent) ShortestDigits(double value)
        {
            var culture = CultureInfo.InvariantCulture;
            for (var decimals = 0; ; decimals++)
            {
                var text = value.ToString(Invariant($"E{decimals}"), culture);
                if (decimals < 16 && !(double.TryParse(text, NumberStyles.Float, culture, out var back) && back == value)) continue;
                var parts = text.Split('E');
                return (parts[0].Replace(".", "", StringComparison.Ordinal), int.Parse(parts[1], culture));
            }
        }

        private static bool IsVisible(UnicodeCategory category) =>
            category is not ((>= UnicodeCategory.SpaceSeparator and <= UnicodeCategory.PrivateUse) or UnicodeCategory.OtherNotAssigned);

        private static int NextCodePoint(string text, ref int at) =>
            at >= text.Length ? -1 : char.IsSurrogatePair(text, at) ? char.ConvertToUtf32(text[at++], text[at++]) : text[at++];
    }
}
