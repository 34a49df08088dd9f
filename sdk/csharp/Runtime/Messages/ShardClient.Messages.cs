using System;
using System.Text;
using System.Threading;

namespace Shardwarden
{
    public sealed partial class ShardClient
    {
        private const int MaxDispatchedBytes = 64 << 20;

        private int dispatchedBytes;

        /// <summary>The cluster has seen many refusals of one identity that this shard holds: the identity, and a description.</summary>
        public event Action<string, string>? AbuseReported;

        /// <summary>Returns a queue that sends one RPC with one type of payload.</summary>
        public RpcQueue<T> Queue<T>(int rpcId, PayloadType<T> type) => new RpcQueue<T>(outbox, rpcId, type ?? throw new ArgumentNullException(nameof(type)));

        /// <summary>Returns the handler of an RPC id. Give it its callbacks before the first Pump.</summary>
        public Handler Handler(int rpcId) => dispatcher.Handlers.GetOrAdd(rpcId, _ => new Handler());

        /// <summary>Sends what has been scheduled, in one batch. It does not wait. Pump flushes too.</summary>
        public void Flush() => outbox.Flush();

        /// <summary>
        /// Takes an RPC from a player: judges the call and, only if it is accepted, decodes the
        /// payload and gives it to the handler. One sender's calls keep their order.
        /// </summary>
        /// <param name="call">The facts from the engine.</param>
        /// <param name="type">The name of the payload's type.</param>
        /// <param name="payload">It is copied, so the engine may reuse its buffer.</param>
        /// <param name="done">Gets the verdict, after the callbacks have run or the request is in its queue.</param>
        public void Dispatch(in Call call, string type, ReadOnlySpan<byte> payload, Action<Verdict>? done = null)
        {
            var (sender, size) = (call.Sender.Identity ?? "", payload.Length);
            var fault = size > Message.MaxPayload ? new Refusal(Reasons.InvalidCall, $"the payload has {size} bytes; the limit is {Message.MaxPayload}")
                : Volatile.Read(ref dispatchedBytes) > MaxDispatchedBytes ? new Refusal(Reasons.Unavailable, "too many payloads wait for their verdicts")
                : null;
            if (fault != null)
            {
                checker.Refuse(call, fault, done);
                return;
            }
            var delivery = new Delivery
            {
                Kind = Delivery.CallKind, RpcId = call.RpcId, Type = type ?? "", Payload = payload.ToArray(), Origin = cluster.Config.Shard,
                Sender = sender, Connection = session.Roster.Find(sender)?.Connection ?? "",
            };
            Check(call, verdict =>
            {
                Interlocked.Add(ref dispatchedBytes, -size);
                if (verdict.Accepted) dispatcher.Deliver(delivery);
                mailbox.Guard(done, verdict, delivery.RpcId);
            });
            Interlocked.Add(ref dispatchedBytes, size);
        }

        private int PumpBacklog(Backlog backlog, int most)
        {
            var count = 0;
            for (most = Math.Min(most, backlog.Count); count < most && !closing && backlog.Take(hasRoom) is { } delivery; count++)
            {
                if (delivery.Kind == Delivery.MessageKind)
                {
                    dispatcher.Deliver(delivery);
                    continue;
                }
                if (delivery.Kind is Delivery.MovedKind or Delivery.AbuseKind && outbox.Trail.See(delivery.Id)) Announce(delivery);
                inbox.Handled(delivery, Array.Empty<string>());
            }
            return count;
        }

        private void Announce(Delivery notice)
        {
            if (notice.Kind == Delivery.AbuseKind)
            {
                Raise(AbuseReported, notice.Sender, Encoding.UTF8.GetString(notice.Payload));
                return;
            }
            var stay = new Stay(notice.Sender, notice.Connection);
            localStays.HearMoved(stay);
            session.Roster.Remove(stay);
            Raise(PlayerMoved, stay, notice.Origin);
        }

        private void Raise<T>(Action<T, string>? subscribers, T subject, string detail)
        {
            foreach (Action<T, string> subscriber in subscribers?.GetInvocationList() ?? Array.Empty<Delegate>())
            {
                mailbox.Guard(text => subscriber(subject, text), detail);
            }
        }
    }
}
