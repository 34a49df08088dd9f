using System;
using System.Net;
using System.Text.RegularExpressions;

namespace Shardwarden
{
    /// <summary>Reads the addresses of nodes, and says where a token may go.</summary>
    internal static class Addresses
    {
        private const string DefaultPort = ":7400";

        /// <summary>Takes what --server takes. Returns null for anything else.</summary>
        public static Uri? Parse(string server, bool tls)
        {
            var address = Regex.Replace(server, "^https?://|/$", "", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant);
            if (address.IndexOfAny(new[] { '/', '@', '?', '#', '\\' }) >= 0) return null;
            if (!address.Contains('[') && address.IndexOf(':') != address.LastIndexOf(':')) address = "[" + address + "]";
            if (address.LastIndexOf(':') <= address.LastIndexOf(']')) address += DefaultPort;
            return Uri.TryCreate((tls ? "https://" : "http://") + address, UriKind.Absolute, out var uri) ? uri : null;
        }

        public static bool MaySendToken(ShardConfig config, Uri node) =>
            string.IsNullOrEmpty(config.Token) || config.UsesTls || config.AllowCleartext || node.Host == "localhost"
            || (IPAddress.TryParse(node.DnsSafeHost, out var address) && IPAddress.IsLoopback(address));

        public static Uri Configured(ShardConfig config, string server)
        {
            var node = Parse(server, config.UsesTls) ?? throw ShardwardenException.Invalid($"{Texts.Quote(server)} is not the address of a node");
            return MaySendToken(config, node) ? node : throw ShardwardenException.Invalid(
                $"the token would cross the network to {node.Authority} unencrypted; use TLS, or if that network is trusted, AllowCleartext");
        }
    }
}
