using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Shardwarden
{
    /// <summary>
    /// Parses JSON, for which .NET Standard has no class. It is as strict as a node's parser, so a payload that passes here
    /// cannot make a node refuse the whole batch that carries it.
    /// </summary>
    internal sealed class JsonReader
    {
        private readonly string text;
        private int at;

        private JsonReader(string text) => this.text = text;

        private char Next => at < text.Length ? text[at] : '\0';

        /// <exception cref="FormatException">The text is not one JSON value.</exception>
        public static Json Parse(string text, int maxDepth = 64)
        {
            var reader = new JsonReader(text);
            var value = reader.Value(maxDepth);
            reader.SkipSpace();
            return reader.at == text.Length ? value : throw reader.SyntaxError("there is more after the value");
        }

        private Json Value(int depthLeft)
        {
            SkipSpace();
            return Next switch
            {
                '{' or '[' when depthLeft == 0 => throw SyntaxError("it is nested too deep"),
                '{' => Fields(depthLeft - 1),
                '[' => Items(depthLeft - 1),
                '"' => new Json(Quoted(), quoted: true),
                't' => Word("true"),
                'f' => Word("false"),
                'n' => Word("null"),
                _ => Number(),
            };
        }

        private Json Fields(int depthLeft)
        {
            var fields = new Dictionary<string, Json>();
            Expect('{');
            while (!TakeToken('}'))
            {
                if (fields.Count > 0) Expect(',');
                var name = Quoted();
                Expect(':');
                if (!fields.TryAdd(name, Value(depthLeft))) throw SyntaxError($"{Texts.Quote(name)} is given twice");
            }
            return new Json(fields);
        }

        private Json Items(int depthLeft)
        {
            var items = new List<Json>();
            Expect('[');
            while (!TakeToken(']'))
            {
                if (items.Count > 0) Expect(',');
                items.Add(Value(depthLeft));
            }
            return new Json(items);
        }

        private string Quoted()
        {
            Expect('"');
            StringBuilder? unescaped = null;
            var start = at;
            while (Next != '"')
            {
                if (Next < ' ') throw SyntaxError("a string is not closed, or holds a control character");
                var isEscape = Next == '\\';
                at++;
                if (!isEscape) continue;
                unescaped ??= new StringBuilder();
                unescaped.Append(text, start, at - 1 - start);
                unescaped.Append(Escaped());
                start = at;
            }
            var length = at - start;
            at++; // the closing quote
            var value = unescaped?.Append(text, start, length).ToString() ?? text.Substring(start, length);
            return Texts.IsUnicode(value) ? value : throw SyntaxError("a string holds half of a surrogate pair");
        }

        private char Escaped()
        {
            var index = "\"\\/bfnrt".IndexOf(Next);
            if (index >= 0 && Take(Next)) return "\"\\/\b\f\n\r\t"[index];
            if (!Take('u')) throw SyntaxError("an escape is unknown");
            var code = 0;
            for (var end = at + 4; at < end; at++)
            {
                if (!Uri.IsHexDigit(Next)) throw SyntaxError("a hexadecimal digit is expected");
                code = (code * 16) + Uri.FromHex(Next);
            }
            return (char)code;
        }

        private Json Word(string word)
        {
            foreach (var letter in word)
            {
                if (!Take(letter)) throw SyntaxError("a value is expected");
            }
            return new Json(word);
        }

        private Json Number()
        {
            var start = at;
            Take('-');
            if (!Take('0')) Digits();
            if (Take('.')) Digits();
            if (Take('e') || Take('E'))
            {
                if (!Take('+')) Take('-');
                Digits();
            }
            return new Json(text.Substring(start, at - start));
        }

        private void Digits()
        {
            var start = at;
            while (Next is >= '0' and <= '9') at++;
            if (at == start) throw SyntaxError("a value is expected");
        }

        private void SkipSpace()
        {
            while (Next is ' ' or '\t' or '\r' or '\n') at++;
        }

        private bool Take(char wanted)
        {
            if (Next != wanted) return false;
            at++;
            return true;
        }

        private bool TakeToken(char wanted)
        {
            SkipSpace();
            return Take(wanted);
        }

        private void Expect(char wanted)
        {
            if (!TakeToken(wanted)) throw SyntaxError($"{wanted} is expected");
        }

        private FormatException SyntaxError(string what) =>
            new FormatException($"not JSON at offset {at.ToString(CultureInfo.InvariantCulture)}: {what}");
    }
}
