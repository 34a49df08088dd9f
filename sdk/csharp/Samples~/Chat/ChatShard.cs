#nullable enable
using System;
using System.Collections.Generic;

namespace Shardwarden.Samples
{
    /// <summary>Whispers and announcements that reach players on any shard. The limit on whispers follows a player who moves.</summary>
    public sealed class ChatShard
    {
        public const int Whisper = 7100001;
        public const int Announce = 7100002;
        public static readonly PayloadType<string> Line = PayloadType.Text("line");

        private readonly Dictionary<string, JoinedPlayer> players = new Dictionary<string, JoinedPlayer>();
        private readonly ShardClient shard;
        private readonly RpcQueue<string> announcements;

        /// <param name="shard">The client, which the game pumps.</param>
        /// <param name="show">Sends a line to a player's game client, through the engine's netcode.</param>
        public ChatShard(ShardClient shard, Action<Stay, string> show)
        {
            this.shard = shard;
            shard.Apply(new[] { Manifest() });
            announcements = shard.Queue(Announce, Line);

            shard.PlayerRecalled += player =>
            {
                // The player has joined another shard. A real game also closes their connection here.
                if (players.GetValueOrDefault(player.Stay.Identity) == player) OnLeave(player.Stay.Identity, moves: true);
            };
            shard.Handler(Announce).On(Line, request =>
            {
                foreach (var player in request.Recipients) show(player, request.Value);
            });
            shard.Handler(Whisper).On(Line, request =>
            {
                var words = request.Value.Split(' ', 2); // "bob meet me at the gate"
                if (words.Length < 2) return;
                if (request.IsCall) request.Relay(To.Players(words[0]));
                foreach (var player in request.Recipients) show(player, $"{request.Source.Identity} whispers: {words[1]}");
            });
        }

        public JoinedPlayer OnJoin(string identity)
        {
            players[identity] = shard.Join(identity);
            return players[identity];
        }

        public void OnLeave(string identity, bool moves)
        {
            if (!players.Remove(identity, out var player)) return;
            if (moves) player.Transfer();
            else player.Leave();
        }

        /// <summary>
        /// Call this with the identity that the transport gives, never one from the payload. The sender
        /// has joined, so the verdict is given in process, and the handler runs in the next Pump.
        /// </summary>
        public void OnWhisper(string identity, ReadOnlySpan<byte> payload) =>
            shard.Dispatch(new Call { RpcId = Whisper, Sender = { Identity = identity } }, Line.Name, payload);

        public void Say(string line) => announcements.Schedule(To.Everyone, line);

        private static ModuleManifest Manifest() => new ModuleManifest
        {
            Name = "SampleChat",
            Range = (7100000, 7100099),
            Rpcs =
            {
                new Definition { Name = "Whisper", Id = Whisper, Direction = Directions.ClientToServer, Relay = true, MinIntervalMs = 1000, Burst = 5 },
                new Definition { Name = "Announce", Id = Announce, Direction = Directions.ServerToAllClients },
            },
        };
    }
}
