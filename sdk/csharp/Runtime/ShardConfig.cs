using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography.X509Certificates;

namespace Shardwarden
{
    /// <summary>Says who the shard is and where the cluster is.</summary>
    public sealed class ShardConfig
    {
        private const int RememberedSeconds = 30; // by the cluster, of a request's id

        /// <summary>HTTP addresses of nodes, as for --server. One is enough. One with https:// turns TLS on for all.</summary>
        public IReadOnlyList<string> Servers { get; set; } = Array.Empty<string>();

        /// <summary>Whether to learn of the other nodes. Turn it off behind a load balancer.</summary>
        public bool Discover { get; set; } = true;

        /// <summary>Needed where the cluster has a secret. It must be allowed to speak for <see cref="Shard"/>.</summary>
        public string? Token { get; set; }

        /// <summary>Turns TLS on, and trusts this root certificate instead of the system's.</summary>
        public X509Certificate2? Authority { get; set; }

        /// <summary>Turns TLS on, for nodes with --tls-client-ca. Mono 6.12 does not show it.</summary>
        public X509Certificate2? ClientCertificate { get; set; }

        /// <summary>Lets the token go to another machine without TLS.</summary>
        public bool AllowCleartext { get; set; }

        /// <summary>Names this game server. It is required, and no two may share it.</summary>
        public string Shard { get; set; } = "";

        /// <summary>Names this run of the shard. The default is random.</summary>
        public string? Mission { get; set; }

        /// <summary>Bounds a request with all its retries. At most 30 seconds.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>How long a silent node is borne before the next is tried. Keep it above --store-timeout.</summary>
        public TimeSpan NodeTimeout { get; set; } = TimeSpan.FromSeconds(2);

        /// <summary>Keep it well below --shard-timeout. It is also how long the copy of the registry may lag.</summary>
        public TimeSpan HeartbeatInterval { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>
        /// Replaces the clock of joined players' intervals, such as by the game's tick time. It must never go
        /// back, and any thread may call it. Timeouts go by real time either way. With a clock that moves in ticks,
        /// intervals that are handed over become up to one tick longer, so that none closes early.
        /// </summary>
        public Func<TimeSpan>? Clock { get; set; }

        internal bool UsesTls { get; private set; }

        internal ShardConfig CheckedCopy()
        {
            if (Fault() is { } fault) throw ShardwardenException.Invalid(fault);
            var copy = (ShardConfig)MemberwiseClone();
            copy.Servers = Servers.Select(server => server.Trim()).ToArray();
            copy.UsesTls = Authority != null || ClientCertificate != null
                || copy.Servers.Any(server => server.StartsWith("https://", StringComparison.OrdinalIgnoreCase));
            return copy;
        }

        private string? Fault()
        {
            if (Servers == null || Servers.Count == 0) return "Servers is required";
            if (Servers.Any(string.IsNullOrWhiteSpace)) return "Servers has an empty address";
            if (Token?.Any(c => c is <= ' ' or > '~') == true) return "Token holds a space, or a character that no token has";
            if (new[] { Timeout, NodeTimeout, HeartbeatInterval }.Any(time => time < TimeSpan.FromMilliseconds(1) || time > TimeSpan.FromDays(1)))
            {
                return "Timeout, NodeTimeout and HeartbeatInterval must be from a millisecond to a day";
            }
            if (Timeout.TotalSeconds > RememberedSeconds) return $"Timeout must be at most {RememberedSeconds} seconds, or a retry could take effect twice";
            return Texts.RequiredFault("Shard", Shard) ?? Texts.Fault("Mission", Mission);
        }
    }
}
