using System;
using System.Net;
using System.Text.RegularExpressions;

namespace Shardwarden
{
    /// <summary>Parses the addresses of nodes, and decides which of them the token may be sent to.</summary>
    internal static class Addresses
    {
        private const string DefaultPort = ":7400";

        /// <summary>Parses an address in any form that --server takes. Returns null if it is not one.</summary>
        public static Uri? Parse(string server, bool tls)
        {
            var address = Regex.Replace(server, "^https?://|/$", "", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant);
            if (address.IndexOfAny(new[] { '/', '@', '?', '#', '\\' }) >= 0) return null;
            var isBareIPv6 = !address.Contains('[') && address.IndexOf(':') != address.LastIndexOf(':');
            if (isBareIPv6) address = "[" + address + "]";
            var hasPort = address.LastIndexOf(':') > address.LastIndexOf(']');
            if (!hasPort) address += DefaultPort;
            return Uri.TryCreate((tls ? "https://" : "http://") + address, UriKind.Absolute, out var uri) ? uri : null;
        }

        public static bool MaySendToken(ShardConfig config, Uri node) =>
            string.IsNullOrEmpty(config.Token) || config.UsesTls || config.AllowCleartext || node.Host == "localhost"
            || (IPAddress.TryParse(node.DnsSafeHost, out var address) && IPAddress.IsLoopback(address));

        public static Uri Configured(ShardConfig config, string server)
        {
            var node = Parse(server, config.UsesTls) ?? throw ShardwardenException.Invalid($"{Texts.Quote(server)} is not the address of a node");
            if (MaySendToken(config, node)) return node;
            throw ShardwardenException.Invalid(
                $"the token would cross the network to {node.Authority} unencrypted; use TLS, or if that network is trusted, AllowCleartext");
        }
    }
}
