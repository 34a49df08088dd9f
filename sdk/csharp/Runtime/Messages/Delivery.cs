using System;
using System.Collections.Generic;
using System.Text;

namespace Shardwarden
{
    /// <summary>Something for the game: a player's call, a message, or a notice from the cluster.</summary>
    internal sealed class Delivery
    {
        public const string CallKind = "call", MessageKind = "message", MovedKind = "moved", AbuseKind = "abuse";

        public string Kind = MessageKind, Id = "", Cursor = "", Type = "", Origin = "", Sender = "", Connection = "";
        public int RpcId, Hops;
        public byte[] Payload = Array.Empty<byte>();
        public string[] Identities = Array.Empty<string>(), Excluded = Array.Empty<string>();
        public bool AllPlayers, ForShard;

        /// <summary>Set for a message that is served in process, so that it can follow a player who leaves before Pump.</summary>
        public (Message Message, To To)? Local;

        /// <summary>It came from the inbox, has been handled, and its absent players are handed back.</summary>
        public bool Settled;

        /// <summary>Only this process has it: it is a call, or is served in process.</summary>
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

    /// <summary>Deliveries that wait for Pump.</summary>
    internal sealed class Backlog
    {
        private const int MaxBytes = 32 << 20;

        private readonly Queue<Delivery> deliveries = new Queue<Delivery>();
        private int bytes;

        public int Count
        {
            get { lock (deliveries) return deliveries.Count; }
        }

        public void Add(Delivery delivery)
        {
            lock (deliveries)
            {
                deliveries.Enqueue(delivery);
                bytes += delivery.Size;
            }
        }

        public bool TryAdd(Delivery delivery)
        {
            lock (deliveries)
            {
                if (bytes + delivery.Size > MaxBytes) return false;
                Add(delivery);
                return true;
            }
        }

        /// <summary>Takes the oldest, unless it has to wait.</summary>
        public Delivery? Take(Predicate<Delivery> ready)
        {
            lock (deliveries)
            {
                if (!deliveries.TryPeek(out var delivery) || !ready(delivery)) return null;
                bytes -= delivery.Size;
                return deliveries.Dequeue();
            }
        }
    }
}
