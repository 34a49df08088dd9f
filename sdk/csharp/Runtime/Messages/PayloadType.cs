using System;

namespace Shardwarden
{
    internal enum PayloadForm { Binary, Text, Json }

    /// <summary>Names a type of payload, and has its codec. Nothing is found by reflection, so IL2CPP strips nothing.</summary>
    public static class PayloadType
    {
        /// <summary>A payload that travels as JSON, through JsonUtility or any other library.</summary>
        public static PayloadType<T> Json<T>(string name, Func<T, string> encode, Func<string, T> decode) => OfText(name, PayloadForm.Json, encode, decode);

        /// <summary>A payload of bytes. For protobuf: <c>PayloadType.Binary&lt;Chat&gt;("chat", chat => chat.ToByteArray(), Chat.Parser.ParseFrom)</c>.</summary>
        public static PayloadType<T> Binary<T>(string name, Func<T, byte[]> encode, Func<byte[], T> decode) =>
            new PayloadType<T>(name, PayloadForm.Binary, encode, decode);

        /// <summary>A payload that is plain text.</summary>
        public static PayloadType<string> Text(string name) => OfText<string>(name, PayloadForm.Text, text => text, text => text);

        private static PayloadType<T> OfText<T>(string name, PayloadForm form, Func<T, string> encode, Func<string, T> decode)
        {
            if (encode == null) throw new ArgumentNullException(nameof(encode));
            if (decode == null) throw new ArgumentNullException(nameof(decode));
            return new PayloadType<T>(name, form, value => Texts.Utf8.GetBytes(encode(value)), bytes => decode(Texts.Utf8.GetString(bytes)));
        }
    }

    /// <summary>A named type of payload with its codec. <see cref="PayloadType"/> makes one.</summary>
    public sealed class PayloadType<T>
    {
        internal PayloadType(string name, PayloadForm form, Func<T, byte[]> encode, Func<byte[], T> decode)
        {
            if (Texts.Fault("a type's name", name) is { } fault) throw ShardwardenException.Invalid(fault);
            (Name, Form) = (name ?? "", form);
            Encode = encode ?? throw new ArgumentNullException(nameof(encode));
            Decode = decode ?? throw new ArgumentNullException(nameof(decode));
        }

        /// <summary>What senders and receivers call it, in any language.</summary>
        public string Name { get; }

        internal PayloadForm Form { get; }

        internal Func<T, byte[]> Encode { get; }

        internal Func<byte[], T> Decode { get; }
    }
}
