using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>Where a call was received.</summary>
    public enum Side
    {
        /// <summary>On a game server.</summary>
        Server,
        /// <summary>On a game client.</summary>
        Client,
    }

    /// <summary>
    /// One received RPC with its context. Take these facts from the engine, never from
    /// the player's payload. Null and empty both mean absent.
    /// </summary>
    public struct Call
    {
        /// <summary>The id received.</summary>
        public int RpcId;
        /// <summary>Where it was received.</summary>
        public Side Side;
        /// <summary>There is no transport to name a sender.</summary>
        public bool Singleplayer;
        /// <summary>Makes a retry safe. The client makes one up where there is none.</summary>
        public string? CallId;
        /// <summary>Tells apart the calls that a framework sends over one id. Each has intervals of its own.</summary>
        public string? Method;
        /// <summary>Who it came from.</summary>
        public CallSender Sender;
        /// <summary>The entity that it is addressed to.</summary>
        public CallTarget Target;

        internal readonly JsonObject ToJson(string? callId)
        {
            var player = new JsonObject().Add("identity", Sender.Player.Identity).Add("alive", Sender.Player.Alive)
                .RawList("position", Sender.Player.Position.ToJson());
            var target = new JsonObject().Add("id", Target.Id).Add("kinds", Target.Kinds).Add("owner", Target.Owner)
                .RawList("position", Target.Position.ToJson());
            return new JsonObject().Required("rpc_id", RpcId).Add("side", Side == Side.Client ? "client" : null)
                .Add("singleplayer", Singleplayer).Add("call_id", callId).Add("method", Method)
                .Add("sender", new JsonObject().Add("identity", Sender.Identity).Add("player", player)).Add("target", target);
        }
    }

    /// <summary>Who a call came from.</summary>
    public struct CallSender
    {
        /// <summary>Who the transport says sent the call.</summary>
        public string? Identity;
        /// <summary>The connected character that the shard found for that identity.</summary>
        public CallPlayer Player;
    }

    /// <summary>A character in the game.</summary>
    public struct CallPlayer
    {
        /// <summary>Whose character it is.</summary>
        public string? Identity;
        /// <summary>Whether it is alive.</summary>
        public bool Alive;
        /// <summary>Where it is.</summary>
        public Position Position;
    }

    /// <summary>The entity that a call is addressed to.</summary>
    public struct CallTarget
    {
        /// <summary>Keys the interval. A limit follows a player as far as this means the same on each shard.</summary>
        public string? Id;
        /// <summary>The entity's class and all its ancestors.</summary>
        public IReadOnlyList<string>? Kinds;
        /// <summary>The player that the target is, or that carries it.</summary>
        public string? Owner;
        /// <summary>Where it is.</summary>
        public Position Position;
    }

    /// <summary>A point in the world. The default is absent, not the origin.</summary>
    public readonly struct Position
    {
        private readonly double x, y, z;
        private readonly bool present;

        /// <summary>The position with these coordinates.</summary>
        public Position(double x, double y, double z) => (this.x, this.y, this.z, present) = (x, y, z, true);

        internal bool Usable => present && double.IsFinite(x) && double.IsFinite(y) && double.IsFinite(z);

        internal double DistanceTo(in Position other)
        {
            double dx = x - other.x, dy = y - other.y, dz = z - other.z;
            // The casts round each product, as a node does.
            var squared = (double)(dx * dx) + (double)(dy * dy) + (double)(dz * dz);
            return double.IsInfinity(squared) ? Hypot(Hypot(dx, dy), dz) : Math.Sqrt(squared);
        }

        internal string[] ToJson() =>
            present ? new[] { JsonObject.Number(x), JsonObject.Number(y), JsonObject.Number(z) } : Array.Empty<string>();

        private static double Hypot(double a, double b)
        {
            double large = Math.Max(Math.Abs(a), Math.Abs(b)), ratio = Math.Min(Math.Abs(a), Math.Abs(b)) / large;
            return large == 0 || double.IsInfinity(large) ? large : large * Math.Sqrt(1 + (ratio * ratio));
        }
    }
}
