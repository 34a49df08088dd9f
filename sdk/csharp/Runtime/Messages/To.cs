using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>The targets of a message. It is immutable, so it can be kept and reused.</summary>
    public sealed class To
    {
        private const int MaxList = 4096;
        private static readonly TimeSpan MaxTimeToLive = TimeSpan.FromDays(1);

        private To() { }

        /// <summary>All players of all shards.</summary>
        public static To Everyone { get; } = new To { IsEveryone = true };

        internal string[] Identities { get; private set; } = Array.Empty<string>();

        internal string[] ShardNames { get; private set; } = Array.Empty<string>();

        internal bool IsEveryone { get; private set; }

        internal string[] ExcludedIdentities { get; private set; } = Array.Empty<string>();

        internal string[] ExcludedShards { get; private set; } = Array.Empty<string>();

        internal TimeSpan? TimeToLive { get; private set; }

        internal bool IsEmpty => Identities.Length + ShardNames.Length == 0 && !IsEveryone;

        internal int Count => Identities.Length + ShardNames.Length + ExcludedIdentities.Length + ExcludedShards.Length;

        /// <summary>The given players, on whichever shards they are.</summary>
        public static To Players(params string[] identities) => Players(identities.AsEnumerable());

        /// <inheritdoc cref="Players(string[])"/>
        public static To Players(IEnumerable<string> identities) => new To { Identities = identities.Distinct().ToArray() };

        /// <summary>The given shards or, for a server_to_all_clients RPC, all their players.</summary>
        public static To Shards(params string[] shards) => new To { ShardNames = shards.Distinct().ToArray() };

        /// <summary>The same targets without these players.</summary>
        public To Except(params string[] identities) => With(to => to.ExcludedIdentities = ExcludedIdentities.Union(identities).ToArray());

        /// <summary>The same targets without these shards. A player who is listed by identity stays a target on any shard.</summary>
        public To ExceptShards(params string[] shards) => With(to => to.ExcludedShards = ExcludedShards.Union(shards).ToArray());

        /// <summary>
        /// The same targets with a time to live: how long the message may wait for its receiver. The default is five minutes.
        /// </summary>
        public To Within(TimeSpan timeToLive) => With(to => to.TimeToLive = timeToLive);

        internal To WithIdentities(string[] identities) => With(to => to.Identities = identities);

        internal To WithShards(string[] shards) => With(to => to.ShardNames = shards);

        internal To OnlyShard(string shard) => WithShards(new[] { shard }).With(to => to.IsEveryone = false);

        internal string? Validate()
        {
            if (IsEmpty) return "it has no target: give identities, shards or everyone";
            if (TimeToLive < TimeSpan.FromMilliseconds(1) || TimeToLive > MaxTimeToLive) return "its time to live must be from a millisecond to a day";
            return ValidateList("identities", Identities) ?? ValidateList("exclude_identities", ExcludedIdentities)
                ?? ValidateList("shards", ShardNames) ?? ValidateList("exclude_shards", ExcludedShards);
        }

        internal JsonObject ToJson() => new JsonObject()
            .Add("identities", Identities)
            .Add("shards", ShardNames)
            .Add("everyone", IsEveryone)
            .Add("exclude_identities", ExcludedIdentities)
            .Add("exclude_shards", ExcludedShards)
            .Add("ttl_ms", (long)(TimeToLive?.TotalMilliseconds ?? 0));

        private static string? ValidateList(string field, string[] names) =>
            names.Length > MaxList ? $"{field} has {names.Length} entries; the limit is {MaxList}" : Texts.ValidateList(field, names);

        private To With(Action<To> change)
        {
            var copy = (To)MemberwiseClone();
            change(copy);
            return copy;
        }
    }
}
