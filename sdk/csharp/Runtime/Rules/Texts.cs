using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;
using static System.FormattableString;

namespace Shardwarden
{
    /// <summary>Validates, compares and formats text and numbers exactly as a node does, in any culture.</summary>
    internal static class Texts
    {
        public const int MaxBytes = 256;

        /// <summary>Throws on invalid text, where Encoding.UTF8 would substitute a replacement character.</summary>
        public static readonly Encoding Utf8 = new UTF8Encoding(false, throwOnInvalidBytes: true);

        public static bool IsUnicode(string text)
        {
            for (var at = 0; at < text.Length; at++)
            {
                if (!char.IsSurrogate(text[at])) continue;
                if (!char.IsSurrogatePair(text, at)) return false;
                at++; // the pair's second half
            }
            return true;
        }

        /// <summary>Whether <see cref="Validate"/> finds nothing wrong. This allocates nothing.</summary>
        public static bool IsName(string text)
        {
            if (text.Length > MaxBytes) return false;
            var allBits = 0;
            foreach (var c in text) allBits |= c;
            var isAscii = allBits < 0x80;
            return isAscii || (IsUnicode(text) && Encoding.UTF8.GetByteCount(text) <= MaxBytes);
        }

        /// <summary>Puts U+FFFD in the place of each lone surrogate, and cuts off the characters past the limit.</summary>
        public static string ToName(string text)
        {
            var bytes = Encoding.UTF8.GetBytes(text);
            var length = Math.Min(bytes.Length, MaxBytes);
            while (length < bytes.Length && (bytes[length] & 0xC0) == 0x80) length--; // not in the middle of a character
            return Encoding.UTF8.GetString(bytes, 0, length);
        }

        /// <summary>Says what is wrong with a name or id, or returns null.</summary>
        public static string? Validate(string field, string? value)
        {
            if (value == null) return null;
            var bytes = Encoding.UTF8.GetByteCount(value);
            if (bytes > MaxBytes) return Invariant($"{field} is {bytes} bytes; the limit is {MaxBytes}");
            return IsUnicode(value) ? null : field + " is not valid UTF-8";
        }

        public static string? ValidateRequired(string field, string? value) =>
            string.IsNullOrEmpty(value) ? field + " is required" : Validate(field, value);

        public static string? ValidateList(string field, IReadOnlyList<string>? values)
        {
            for (var i = 0; i < values?.Count; i++)
            {
                if (ValidateRequired(field, values[i]) != null) return ValidateRequired("an entry of " + field, values[i]);
            }
            return null;
        }

        /// <summary>
        /// Compares under Unicode's simple case folding, like Go's strings.EqualFold. OrdinalIgnoreCase differs from that, and
        /// between runtimes.
        /// </summary>
        public static bool EqualFold(string a, string b)
        {
            if (a.Length != b.Length) return false;
            var atA = 0;
            var atB = 0;
            while (atA < a.Length)
            {
                var left = NextCodePoint(a, ref atA);
                var right = NextCodePoint(b, ref atB);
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

        /// <summary>Quotes text like Go's %q, and cuts it to the maximum length of a name.</summary>
        public static string Quote(string? text)
        {
            var quoted = new StringBuilder("\"");
            var at = 0;
            while (at < text?.Length && at < MaxBytes)
            {
                var start = at;
                var code = NextCodePoint(text, ref at);
                var escape = code < 0x80 ? "\a\b\f\n\r\t\v\"\\".IndexOf((char)code) : -1;
                if (escape >= 0) quoted.Append('\\').Append("abfnrtv\"\\"[escape]);
                else if (code == ' ' || IsVisible(CharUnicodeInfo.GetUnicodeCategory(text, start))) quoted.Append(text, start, at - start);
                else if (code < 0x80) quoted.Append(Invariant($"\\x{code:x2}"));
                else if (code < 0x10000) quoted.Append(Invariant($"\\u{code:x4}"));
                else quoted.Append(Invariant($"\\U{code:x8}"));
            }
            return quoted.Append('"').ToString();
        }

        /// <summary>Formats a number like Go's %v: with the fewest digits that parse back to the same value.</summary>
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
                var roundTrips = double.TryParse(text, NumberStyles.Float, culture, out var parsed) && parsed == value;
                if (!roundTrips && decimals < 16) continue;
                var parts = text.Split('E');
                return (parts[0].Replace(".", "", StringComparison.Ordinal), int.Parse(parts[1], culture));
            }
        }

        private static bool IsVisible(UnicodeCategory category) =>
            category is not ((>= UnicodeCategory.SpaceSeparator and <= UnicodeCategory.PrivateUse) or UnicodeCategory.OtherNotAssigned);

        /// <summary>Reads one code point and moves past it. Returns -1 at the end of the text.</summary>
        private static int NextCodePoint(string text, ref int at)
        {
            if (at >= text.Length) return -1;
            var isPair = char.IsSurrogatePair(text, at);
            var code = isPair ? char.ConvertToUtf32(text, at) : text[at];
            at += isPair ? 2 : 1;
            return code;
        }
    }
}
