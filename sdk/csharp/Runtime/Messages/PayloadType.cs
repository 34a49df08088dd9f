using System;

namespace Shardwarden
{
    internal enum PayloadForm { Binary, Text, Json }

    /// <summary>
    /// Creates payload types: a name with an encoder and a decoder. No reflection is used, so IL2CPP's code stripping is safe.
    /// </summary>
    public static class PayloadType
    {
        /// <summary>A payload that is sent as JSON. Encode and decode it with JsonUtility or any other library.</summary>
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

    /// <summary>A payload type: a name with an encoder and a decoder. Create one with <see cref="PayloadType"/>.</summary>
    public sealed class PayloadType<T>
    {
        internal PayloadType(string name, PayloadForm form, Func<T, byte[]> encode, Func<byte[], T> decode)
        {
            var problem = Texts.Validate("a type's name", name);
            if (problem != null) throw ShardwardenException.Invalid(problem);
            Name = name ?? "";
            Form = form;
            Encode = encode ?? throw new ArgumentNullException(nameof(encode));
            Decode = decode ?? throw new ArgumentNullException(nameof(decode));
        }

        /// <summary>The name by which senders and receivers, in any language, identify the type.</summary>
        public string Name { get; }

        internal PayloadForm Form { get; }

        internal Func<T, byte[]> Encode { get; }

        internal Func<byte[], T> Decode { get; }
    }
}
