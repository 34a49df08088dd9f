using System;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Net.Security;
using System.Security.Cryptography.X509Certificates;
using System.Text;

namespace Shardwarden
{
    /// <summary>
    /// Verifies a node's certificate against one given root. .NET Standard can only verify against the system's trust store.
    /// </summary>
    internal static class Certificates
    {
        private const string SubjectAltNameOid = "2.5.29.17";
        private const int DnsNameTag = 0x82;
        private const int IpAddressTag = 0x87;

        /// <summary>Returns the callback for connections to one node. It ignores the request, whose URI may be relative.</summary>
        public static Func<HttpRequestMessage, X509Certificate2?, X509Chain?, SslPolicyErrors, bool> Validator(X509Certificate2 authority, Uri node) =>
            (_, certificate, sent, _) => certificate != null && MatchesHost(certificate, node) && IsIssuedBy(certificate, authority, sent);

        /// <summary>Builds the chain without a trusted root, and then compares its root.</summary>
        private static bool IsIssuedBy(X509Certificate2 certificate, X509Certificate2 authority, X509Chain? sent)
        {
            using var chain = new X509Chain();
            chain.ChainPolicy.RevocationMode = X509RevocationMode.NoCheck;
            chain.ChainPolicy.VerificationFlags = X509VerificationFlags.AllowUnknownCertificateAuthority;
            chain.ChainPolicy.ExtraStore.Add(authority);
            if (sent != null)
            {
                // .NET has the intermediate certificates in the first place, and Unity in the second.
                chain.ChainPolicy.ExtraStore.AddRange(sent.ChainPolicy.ExtraStore);
                foreach (var element in sent.ChainElements) chain.ChainPolicy.ExtraStore.Add(element.Certificate);
            }
            if (!chain.Build(certificate)) return false;
            var root = chain.ChainElements[chain.ChainElements.Count - 1].Certificate;
            return root.RawData.SequenceEqual(authority.RawData);
        }

        /// <summary>
        /// Checks the certificate's subject alternative names. Mono does not report a wrong name when the root is unknown to
        /// it.
        /// </summary>
        public static bool MatchesHost(X509Certificate2 certificate, Uri node)
        {
            var extension = new ReadOnlySpan<byte>(certificate.Extensions[SubjectAltNameOid]?.RawData);
            var address = IPAddress.TryParse(node.DnsSafeHost, out var parsed) ? parsed.GetAddressBytes() : null;
            var names = TakeValue(ref extension);
            while (!names.IsEmpty)
            {
                var tag = names[0];
                var name = TakeValue(ref names);
                if (tag == IpAddressTag && address != null && name.SequenceEqual(address)) return true;
                if (tag == DnsNameTag && address == null && Covers(Encoding.ASCII.GetString(name), node.IdnHost)) return true;
            }
            return false;
        }

        private static bool Covers(string name, string host)
        {
            if (name.Equals(host, StringComparison.OrdinalIgnoreCase)) return true;
            var dot = host.IndexOf('.');
            return dot > 0 && name.Equals("*" + host.Substring(dot), StringComparison.OrdinalIgnoreCase);
        }

        /// <summary>
        /// Removes the first DER element, and returns its content. If it is malformed, both the result and der become empty.
        /// </summary>
        private static ReadOnlySpan<byte> TakeValue(ref ReadOnlySpan<byte> der)
        {
            var whole = der;
            der = default;
            if (whole.Length < 2) return default;
            var (start, length) = whole[1] switch
            {
                < 0x80 => (2, whole[1]),
                0x81 when whole.Length > 2 => (3, whole[2]),
                0x82 when whole.Length > 3 => (4, (whole[2] << 8) | whole[3]),
                _ => (0, int.MaxValue),
            };
            if (length > whole.Length - start) return default;
            der = whole.Slice(start + length);
            return whole.Slice(start, length);
        }
    }
}
