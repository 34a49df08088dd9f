using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Shardwarden
{
    /// <summary>The node that requests go to, from one failover to the next. Returning to a node makes a new instance.</summary>
    internal sealed class ActiveNode
    {
        public ActiveNode(Uri node) => Node = node;

        public Uri Node { get; }

        /// <summary>Cancelled soon after a failover, so that a long poll does not keep waiting for a frozen node.</summary>
        public CancellationTokenSource Abandoned { get; } = new CancellationTokenSource();
    }

    /// <summary>Knows the cluster's addresses, and which one is in use.</summary>
    internal sealed class Nodes
    {
        private const int MaxMembers = 64;

        private readonly object gate = new object();
        private readonly ShardConfig config;
        private readonly Uri[] configured;
        private volatile Uri[] known;
        private volatile ActiveNode current;

        public Nodes(ShardConfig config)
        {
            this.config = config;
            configured = config.Servers.Select(server => Addresses.Configured(config, server)).Distinct().ToArray();
            known = configured;
            current = Use(configured[0]);
        }

        public ActiveNode Current => current;

        public int Count => known.Length;

        /// <summary>Switches to the next node, unless another request has already done so.</summary>
        public void FailOver(ActiveNode failed)
        {
            lock (gate)
            {
                if (current != failed) return;
                var nodes = known;
                current = Use(nodes[(Array.IndexOf(nodes, failed.Node) + 1) % nodes.Length]);
            }
            failed.Abandoned.CancelAfter(config.NodeTimeout); // requests in flight may still be answered
        }

        /// <summary>
        /// Replaces the known members. The configured addresses stay, since they may lead to new members after all have been
        /// replaced.
        /// </summary>
        public void SetMembers(IEnumerable<string> members)
        {
            var usable = members.Take(MaxMembers).Select(member => Addresses.Parse(member, config.UsesTls))
                .OfType<Uri>().Where(node => Addresses.MaySendToken(config, node));
            // All clients sort alike, so the clients of different failed nodes move to different nodes.
            known = configured.Union(usable).OrderBy(node => node.Authority, StringComparer.Ordinal).ToArray();
        }

        private static ActiveNode Use(Uri node)
        {
            Transport.Prepare(node);
            return new ActiveNode(node);
        }
    }
}
