using System;
using System.Text;

namespace Shardwarden
{
    /// <summary>
    /// An encoded outgoing RPC, and the rules for sending it. They are the same as a node's, so a local target receives only
    /// what a remote one could.
    /// </summary>
    internal sealed class Message
    {
        public const int MaxPayload = 64 << 10;
        private const int MaxJsonDepth = 32;

        public Message(int rpcId, string type, PayloadForm form, byte[] payload, Stay source = default)
        {
            RpcId = rpcId;
            Type = type;
            Form = form;
            Payload = payload;
            Source = source;
        }

        public int RpcId { get; }

        public string Type { get; }

        public PayloadForm Form { get; }

        public byte[] Payload { get; }

        /// <summary>For a relayed call, the player who made it.</summary>
        public Stay Source { get; }

        /// <summary>
        /// It was meant to be delivered in process but went through the cluster, so later messages may have overtaken it.
        /// </summary>
        public bool IsRerouted { get; private set; }

        private bool IsRelay => Source.Identity.Length > 0;

        public Message Rerouted() => new Message(RpcId, Type, Form, Payload, Source) { IsRerouted = true };

        public string? Validate()
        {
            if (Payload.Length > MaxPayload) return $"the payload has {Payload.Length} bytes; the limit is {MaxPayload}";
            try
            {
                if (Form == PayloadForm.Json && Payload.Length > 0) JsonReader.Parse(Texts.Utf8.GetString(Payload), MaxJsonDepth);
                return null;
            }
            catch (FormatException error)
            {
                return "the payload is " + error.Message;
            }
        }

        public Refusal? BrokenRule(Definition definition, To to)
        {
            if (definition.Retired) return new Refusal(Reasons.Retired, definition.FullName + " is retired");
            var fromClient = definition.Direction == Directions.ClientToServer;
            var rule = definition.Direction switch
            {
                _ when fromClient && !definition.Relay => "and may be passed on only with relay: true",
                not Directions.ServerToAllClients when to.IsEveryone => "and only server_to_all_clients may go to everyone",
                Directions.ClientToServer or Directions.ServerToClient when to.ShardNames.Length > 0 => "so its targets must be identities",
                _ when fromClient && !IsRelay => "so the message needs the call that it passes on, with sender.identity",
                _ when !fromClient && IsRelay => "so there is no call to pass on",
                _ => null,
            };
            return rule == null ? null : new Refusal(Reasons.WrongDirection, $"{definition.FullName} is {definition.Direction}, {rule}");
        }

        public string ToJson(To to)
        {
            var json = to.ToJson().Required("rpc_id", RpcId).Add("type", Type).Add("hops", IsRerouted ? 1 : 0);
            if (IsRelay)
            {
                var call = new Call { RpcId = RpcId, Sender = { Identity = Source.Identity } };
                json.Add("call", call.ToJson(null)).Add("checked", true).Add("connection", Source.Connection);
            }
            if (Form == PayloadForm.Binary) return json.Add("payload", Convert.ToBase64String(Payload)).ToString();
            var text = Encoding.UTF8.GetString(Payload);
            // In the field "json", a node would take null and "" as no payload.
            var asText = Form == PayloadForm.Text || text.Trim() is "" or "null" or "\"\"";
            return (asText ? json.Add("text", text) : json.Raw("json", text)).ToString();
        }
    }
}
