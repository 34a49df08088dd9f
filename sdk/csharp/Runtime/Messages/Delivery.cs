using System;
using System.Text;

namespace Shardwarden
{
    /// <summary>Something to deliver to the game: a player's call, a message, or a notice from the cluster.</summary>
    internal sealed class Delivery
    {
        public const string CallKind = "call";
        public const string MessageKind = "message";
        public const string MovedKind = "moved";
        public const string AbuseKind = "abuse";

        public string Kind = MessageKind;
        public string Id = "";
        public string Cursor = "";
        public string Type = "";
        public string Origin = "";
        public string Sender = "";
        public string Connection = "";
        public int RpcId, Hops;
        public byte[] Payload = Array.Empty<byte>();
        public string[] Identities = Array.Empty<string>();
        public string[] Excluded = Array.Empty<string>();
        public bool AllPlayers, ForShard;

        /// <summary>Set for a message that is delivered in process, so that it can be sent on if its player leaves before Pump.</summary>
        public (Message Message, To To)? Local;

        /// <summary>For a delivery from the inbox: it has been handled, and handed back for the players who have left.</summary>
        public bool CanAcknowledge;

        /// <summary>No inbox has a copy, because it is a call or is delivered in process.</summary>
        public bool IsOnlyHere => Cursor.Length == 0;

        /// <summary>Roughly the memory that it takes.</summary>
        public int Size => 1024 + Payload.Length + (64 * (Identities.Length + Excluded.Length));

        public static Delivery FromJson(Json json) => new Delivery
        {
            Kind = json["kind"].Text,
            Id = json["id"].Text,
            Cursor = json["cursor"].Text,
            RpcId = json["rpc_id"].Int,
            Hops = json["hops"].Int,
            Type = json["type"].Text,
            Payload = json["payload"].IsZero ? Encoding.UTF8.GetBytes(json["text"].Text) : Convert.FromBase64String(json["payload"].Text),
            Origin = json["origin"].Text,
            Sender = json["sender"].Text,
            Connection = json["connection"].Text,
            Identities = json["identities"].Texts,
            Excluded = json["exclude_identities"].Texts,
            AllPlayers = json["all_players"].Bool,
            ForShard = json["for_shard"].Bool,
        };
    }
}
