using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Shardwarden
{
    /// <summary>
    /// What the cluster has been told of one local stay, and what it has yet to hear. It lives from the
    /// join until the disconnect is answered. The session's lock guards it.
    /// </summary>
    internal sealed class LocalStay
    {
        // The nodes have the same limits.
        private const int MaxAliases = 8, MaxClaims = 1024;

        private volatile string connection;

        /// <summary>A stay without a decider is one that the cluster has recalled, and this client does not know.</summary>
        public LocalStay(Stay id, ConnectOptions? options = null)
        {
            Identity = id.Identity;
            FirstConnection = id.Connection;
            connection = id.Connection;
            FreshClient = options?.FreshClient ?? false;
            Claim = options?.Claim?.ToArray();
            Aliases = options?.Aliases?.ToArray();
        }

        public string Identity { get; }

        /// <summary>The game may still know the stay by this one.</summary>
        public string FirstConnection { get; }

        public Stay Id => new Stay(Identity, connection);

        public bool FreshClient { get; set; }

        public IReadOnlyList<string>? Claim { get; }

        public IReadOnlyList<string>? Aliases { get; }

        public Decider? Decider { get; set; }

        public JoinedPlayer? Player { get; set; }

        /// <summary>The number of the last lift that was applied to the table, also by the stays that had it before.</summary>
        public long LastLift { get; set; }

        /// <summary>The connections of the earlier stays whose table this one has. A lift that names one still applies.</summary>
        public string[] InheritedFrom { get; set; } = Array.Empty<string>();

        // The connect.

        public TimeSpan JoinedAt { get; } = Deadline.Now;

        /// <summary>From then on the stay decides without an answer, and its connect goes as a resume.</summary>
        public Deadline ArriveBy { get; set; }

        public string ConnectId { get; set; } = "";

        /// <summary>The player's earlier requests are through, and the stay is not pausing before it asks again.</summary>
        public bool MayConnect { get; set; }

        public bool WasSent { get; set; }

        /// <summary>A connect that went as a resume has heard once that it is stale.</summary>
        public bool HasYielded { get; set; }

        /// <summary>A connect or a resume is queued or under way.</summary>
        public bool IsConnecting { get; set; }

        /// <summary>The last reply said that the hand-over is pending.</summary>
        public bool AwaitsHandover { get; set; }

        public bool IsConnected { get; set; }

        /// <summary>Set while the stay has to be resumed.</summary>
        public string? ResumeId { get; set; }

        public TaskCompletionSource<bool>? Resumed { get; set; }

        public TaskCompletionSource<Arrival> Arrived { get; } = new(TaskCreationOptions.RunContinuationsAsynchronously);

        // The write-behind. UnwrittenStays guards the last two.

        public bool MustWrite { get; set; }

        public bool IsWriting { get; set; }

        public bool IsListedAsUnwritten { get; set; }

        public LocalStay? NextUnwritten { get; set; }

        // The disconnect.

        /// <summary>Set once the stay has ended.</summary>
        public Departure? Departure { get; set; }

        public void Reconnect(string newConnection) => connection = newConnection;

        /// <summary>Throws if a node would refuse the connect for good, or if it could not be encoded and would fail its batch.</summary>
        public void CheckInput()
        {
            var fault = Texts.RequiredFault("identity", Identity)
                ?? Texts.Fault("connection", FirstConnection)
                ?? Texts.ListFault("claim", Claim)
                ?? Aliases?.Select(alias => Texts.Fault("an entry of aliases", alias)).FirstOrDefault(found => found != null);
            if (fault != null) throw ShardwardenException.Invalid(fault);
            CheckCount("aliases", Aliases?.Count, MaxAliases);
            CheckCount("claim", Claim?.Distinct().Count(), MaxClaims);
        }

        private static void CheckCount(string field, int? count, int limit)
        {
            if (count > limit) throw new ShardwardenException(ErrorCodes.LimitExceeded, $"{field} has {count} entries; the limit is {limit}");
        }
    }

    /// <summary>The disconnect that an ended stay owes.</summary>
    internal sealed class Departure
    {
        private static readonly TimeSpan RetryFor = TimeSpan.FromMinutes(10);

        public Departure(string requestId, bool transfer)
        {
            RequestId = requestId;
            Transfer = transfer;
        }

        public string RequestId { get; }

        public Deadline GiveUpAt { get; } = Deadline.In(RetryFor);

        public bool Transfer { get; set; }

        /// <summary>The player has joined this shard again. The disconnect waits until that connect is answered.</summary>
        public bool IsReplaced { get; set; }

        /// <summary>Another shard is waiting, so the disconnect waits for nothing.</summary>
        public bool IsRecalled { get; set; }

        /// <summary>The requests that must reach the cluster first are through.</summary>
        public bool MaySend { get; set; }

        public bool IsUnderWay { get; set; }

        /// <summary>Gets the outcome, and the client then forgets the stay.</summary>
        public TaskCompletionSource<string> Answered { get; } = new(TaskCreationOptions.RunContinuationsAsynchronously);
    }
}
