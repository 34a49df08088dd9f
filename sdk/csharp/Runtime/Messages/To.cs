using System;
using System.Collections.Generic;
using System.Linq;

namespace Shardwarden
{
    /// <summary>The targets of a message. It never changes, so one can be kept and used again.</summary>
    public sealed class To
    {
        private const int MaxList = 4096;
        private static readonly TimeSpan MaxLife = TimeSpan.FromDays(1);

        private To() { }

        /// <summary>All players of all shards.</summary>
        public static To Everyone { get; } = new To { IsEveryone = true };

        internal string[] Identities { get; private set; } = Array.Empty<string>();

        internal string[] ShardNames { get; private set; } = Array.Empty<string>();

        internal bool IsEveryone { get; private set; }

        internal string[] ExcludedIdentities { get; private set; } = Array.Empty<string>();

        internal string[] ExcludedShards { get; private set; } = Array.Empty<string>();

        internal TimeSpan? Life { get; private set; }

        internal bool IsEmpty => Identities.Length + ShardNames.Length == 0 && !IsEveryone;

        internal int Count => Identities.Length + ShardNames.Length + ExcludedIdentities.Length + ExcludedShards.Length;

        /// <summary>Players, on whichever shards hold them.</summary>
        public static To Players(params string[] identities) => Players(identities.AsEnumerable());

        /// <inheritdoc cref="Players(string[])"/>
        public static To Players(IEnumerable<string> identities) => new To { Identities = identities.Distinct().ToArray() };

        /// <summary>The shards themselves or, for server_to_all_clients, all their players.</summary>
        public static To Shards(params string[] shards) => new To { ShardNames = shards.Distinct().ToArray() };

        /// <summary>The same targets without these players.</summary>
        public To Except(params string[] identities) => With(to => to.ExcludedIdentities = ExcludedIdentities.Union(identities).ToArray());

        /// <summary>The same targets without these shards. A player who is named stays a target on any shard.</summary>
        public To ExceptShards(params string[] shards) => With(to => to.ExcludedShards = ExcludedShards.Union(shards).ToArray());

        /// <summary>How long the message may wait for its receiver. The default is five minutes.</summary>
        public To Within(TimeSpan timeToLive) => With(to => to.Life = timeToLive);

        internal To WithIdentities(string[] identities) => With(to => to.Identities = identities);

        internal To WithShards(string[] shards) => With(to => to.ShardNames = shards);

        internal To OnlyShard(string shard) => With(to => (to.IsEveryone, to.ShardNames) = (false, new[] { shard }));

        internal string? Fault()
        {
            if (IsEmpty) return "it has no target: give identities, shards or everyone";
            if (Life < TimeSpan.FromMilliseconds(1) || Life > MaxLife) return "its time to live must be from a millisecond to a day";
            return ListFault("identities", Identities) ?? ListFault("exclude_identities", ExcludedIdentities)
                ?? ListFault("shards", ShardNames) ?? ListFault("exclude_shards", ExcludedShards);
        }

        internal JsonObject ToJson() => new JsonObject()
            .Add("identities", Identities).Add("shards", ShardNames).Add("everyone", IsEveryone).Add("exclude_identities", ExcludedIdentities)
            .Add("exclude_shards", ExcludedShards).Add("ttl_ms", (long)(Life?.TotalMilliseconds ?? 0));

        private static string? ListFault(string field, string[] names) =>
            names.Length > MaxList ? $"{field} has {names.Length} entries; the limit is {MaxList}" : Texts.ListFault(field, names);

        private To With(Action<To> change)
        {
            var copy = (To)MemberwiseClone();
            change(copy);
            return copy;
        }
    }
}
