using System;
using System.Collections.Generic;
using System.Linq;
using System.Security.Cryptography.X509Certificates;

namespace Shardwarden
{
    /// <summary>The settings of a <see cref="ShardClient"/>. <see cref="Servers"/> and <see cref="Shard"/> are required.</summary>
    public sealed class ShardConfig
    {
        private const int MaxTimeoutSeconds = 30; // how long the cluster remembers a request's id

        /// <summary>
        /// HTTP addresses of nodes, in the form that --server takes. One is enough. If any starts with https://, all use TLS.
        /// </summary>
        public IReadOnlyList<string> Servers { get; set; } = Array.Empty<string>();

        /// <summary>Whether to find the cluster's other nodes and fail over to them. Turn it off behind a load balancer.</summary>
        public bool Discover { get; set; } = true;

        /// <summary>The access token, required if the cluster has a secret. It must be valid for <see cref="Shard"/>.</summary>
        public string? Token { get; set; }

        /// <summary>The root certificate to trust instead of the system's. Setting it turns TLS on.</summary>
        public X509Certificate2? Authority { get; set; }

        /// <summary>
        /// The certificate to present to nodes that run with --tls-client-ca. Setting it turns TLS on. Mono 6.12 does not send
        /// it.
        /// </summary>
        public X509Certificate2? ClientCertificate { get; set; }

        /// <summary>Allows sending the token to another machine without TLS.</summary>
        public bool AllowCleartext { get; set; }

        /// <summary>The name of this game server. It is required, and must be unique in the cluster.</summary>
        public string Shard { get; set; } = "";

        /// <summary>The id of this run of the shard. The default is random.</summary>
        public string? Mission { get; set; }

        /// <summary>The time limit for a request, including all its retries. At most 30 seconds.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>How long to wait for a node before trying the next. Keep it above the nodes' --store-timeout.</summary>
        public TimeSpan NodeTimeout { get; set; } = TimeSpan.FromSeconds(2);

        /// <summary>
        /// The time between heartbeats, which is also how far the client's copy of the registry may lag. Keep it well below the
        /// nodes' --shard-timeout.
        /// </summary>
        public TimeSpan HeartbeatInterval { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>
        /// Replaces the clock that measures joined players' intervals, for example with the game's tick time. It must never go
        /// back, and it is called from any thread. Timeouts always use real time. If the clock advances in ticks, intervals
        /// that are handed over grow by up to one tick, so that none closes early.
        /// </summary>
        public Func<TimeSpan>? Clock { get; set; }

        internal bool UsesTls { get; private set; }

        internal ShardConfig ValidatedCopy()
        {
            var problem = Validate();
            if (problem != null) throw ShardwardenException.Invalid(problem);
            var copy = (ShardConfig)MemberwiseClone();
            copy.Servers = Servers.Select(server => server.Trim()).ToArray();
            copy.UsesTls = Authority != null || ClientCertificate != null
                || copy.Servers.Any(server => server.StartsWith("https://", StringComparison.OrdinalIgnoreCase));
            return copy;
        }

        private string? Validate()
        {
            if (Servers == null || Servers.Count == 0) return "Servers is required";
            if (Servers.Any(string.IsNullOrWhiteSpace)) return "Servers has an empty address";
            if (Token?.Any(c => c is <= ' ' or > '~') == true) return "Token holds a space, or a character that no token has";
            var times = new[] { Timeout, NodeTimeout, HeartbeatInterval };
            if (times.Any(time => time < TimeSpan.FromMilliseconds(1) || time > TimeSpan.FromDays(1)))
            {
                return "Timeout, NodeTimeout and HeartbeatInterval must be from a millisecond to a day";
            }
            if (Timeout.TotalSeconds > MaxTimeoutSeconds) return $"Timeout must be at most {MaxTimeoutSeconds} seconds, or a retry could take effect twice";
            return Texts.ValidateRequired("Shard", Shard) ?? Texts.Validate("Mission", Mission);
        }
    }
}
