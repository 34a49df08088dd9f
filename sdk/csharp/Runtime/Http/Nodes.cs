using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Shardwarden
{
    /// <summary>One spell of using a node.</summary>
    internal sealed class Link
    {
        public Link(Uri node) => Node = node;

        public Uri Node { get; }

        /// <summary>Fires soon after the client has moved on, so that no long poll sits out a frozen node.</summary>
        public CancellationTokenSource Ended { get; } = new CancellationTokenSource();
    }

    /// <summary>Knows the cluster's addresses, and which one is in use.</summary>
    internal sealed class Nodes
    {
        private const int MaxMembers = 64;

        private readonly object gate = new object();
        private readonly ShardConfig config;
        private readonly Uri[] configured;
        private volatile Uri[] known;
        private volatile Link current;

        public Nodes(ShardConfig config)
        {
            this.config = config;
            known = configured = config.Servers.Select(server => Addresses.Configured(config, server)).Distinct().ToArray();
            current = Use(configured[0]);
        }

        public Link Current => current;

        public int Count => known.Length;

        /// <summary>Moves on from a node that failed, unless another request already has.</summary>
        public void Leave(Link failed)
        {
            lock (gate)
            {
                if (current != failed) return;
                var nodes = known;
                current = Use(nodes[(Array.IndexOf(nodes, failed.Node) + 1) % nodes.Length]);
            }
            failed.Ended.CancelAfter(config.NodeTimeout); // requests under way may yet be answered
        }

        /// <summary>Keeps the configured addresses too: all members may be replaced behind them.</summary>
        public void Learn(IEnumerable<string> members)
        {
            var usable = members.Take(MaxMembers).Select(member => Addresses.Parse(member, config.UsesTls))
                .OfType<Uri>().Where(node => Addresses.MaySendToken(config, node));
            // In one order for all clients, each goes on to the node after its own, which spreads them.
            known = configured.Union(usable).OrderBy(node => node.Authority, StringComparer.Ordinal).ToArray();
        }

        private static Link Use(Uri node)
        {
            Transport.Prepare(node);
            return new Link(node);
        }
    }
}
