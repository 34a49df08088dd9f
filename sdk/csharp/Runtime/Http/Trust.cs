using System;
using System.Linq;
using System.Net;
using System.Security.Cryptography.X509Certificates;
using System.Text;

namespace Shardwarden
{
    /// <summary>Judges a node's certificate by one authority. .NET Standard has no trust store but the system's.</summary>
    internal static class Trust
    {
        private const string AlternativeNames = "2.5.29.17";
        private const int DnsName = 0x82, IpAddress = 0x87;

        /// <summary>Builds the chain without a trusted root, and then compares its root.</summary>
        public static bool IsIssuedBy(X509Certificate2 certificate, X509Certificate2 authority, X509Chain? sent)
        {
            using var chain = new X509Chain();
            chain.ChainPolicy.RevocationMode = X509RevocationMode.NoCheck;
            chain.ChainPolicy.VerificationFlags = X509VerificationFlags.AllowUnknownCertificateAuthority;
            chain.ChainPolicy.ExtraStore.Add(authority);
            if (sent != null) chain.ChainPolicy.ExtraStore.AddRange(sent.ChainPolicy.ExtraStore);
            return chain.Build(certificate) && chain.ChainElements[chain.ChainElements.Count - 1].Certificate.RawData.SequenceEqual(authority.RawData);
        }

        /// <summary>Mono does not report a wrong name once it has found the root unknown, so the names are read here.</summary>
        public static bool IsFor(X509Certificate2 certificate, Uri node)
        {
            var extension = new ReadOnlySpan<byte>(certificate.Extensions[AlternativeNames]?.RawData);
            var address = IPAddress.TryParse(node.DnsSafeHost, out var parsed) ? parsed.GetAddressBytes() : null;
            for (var names = TakeValue(ref extension); !names.IsEmpty;)
            {
                var tag = names[0];
                var name = TakeValue(ref names);
                if (tag == IpAddress && address != null && name.SequenceEqual(address)) return true;
                if (tag == DnsName && address == null && Covers(Encoding.ASCII.GetString(name), node.IdnHost)) return true;
            }
            return false;
        }

        private static bool Covers(string name, string host) =>
            name.Equals(host, StringComparison.OrdinalIgnoreCase)
            || (host.IndexOf('.') is > 0 and var dot && name.Equals("*" + host.Substring(dot), StringComparison.OrdinalIgnoreCase));

        /// <summary>Takes one DER element, and returns its content. A malformed one ends the list.</summary>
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
