using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>A failure with a stable code. Most arrive in a <see cref="Result{T}"/> or at <see cref="ShardClient.Error"/>.</summary>
    public sealed class ShardwardenException : Exception
    {
        internal ShardwardenException(string code, string message, Exception? cause = null) : base(code + ": " + message, cause) =>
            (Code, Detail) = (code, message);

        /// <summary>One of <see cref="ErrorCodes"/>, or another code of the API.</summary>
        public string Code { get; }

        /// <summary>The RPC that it is about, or 0.</summary>
        public int RpcId { get; internal set; }

        /// <summary>Everything that is wrong with a refused registration.</summary>
        public IReadOnlyList<ShardwardenException> Conflicts { get; private set; } = Array.Empty<ShardwardenException>();

        internal string Detail { get; }

        /// <summary>The same request may succeed in a moment.</summary>
        internal bool IsTemporary => Code == ErrorCodes.Unavailable;

        internal static ShardwardenException Invalid(string message) => new ShardwardenException(ErrorCodes.InvalidArgument, message);

        internal static ShardwardenException Unavailable(string message, Exception? cause = null) =>
            new ShardwardenException(ErrorCodes.Unavailable, message, cause);

        internal static ShardwardenException From(Exception error) => error as ShardwardenException ?? Unavailable(error.Message, error);

        internal static ShardwardenException FromJson(Json json) =>
            new ShardwardenException(json["code"].Text, json["message"].Text) { Conflicts = json["conflicts"].List(FromJson) };
    }

    /// <summary>The answer to a request, or why there is none.</summary>
    public readonly struct Result<T>
    {
        private readonly T value;

        internal Result(T value, ShardwardenException? error) => (this.value, Error) = (value, error);

        /// <summary>Null on success.</summary>
        public ShardwardenException? Error { get; }

        /// <summary>The answer. Throws <see cref="Error"/> if there is one.</summary>
        public T Value => Error == null ? value : throw Error;
    }

    /// <summary>The codes that the client itself gives. A node has more.</summary>
    public static class ErrorCodes
    {
        /// <summary>A missing or impossible field.</summary>
        public const string InvalidArgument = "invalid_argument";
        /// <summary>A token that the cluster does not take, or a failure of TLS.</summary>
        public const string Unauthenticated = "unauthenticated";
        /// <summary>Past a bound, which the message names.</summary>
        public const string LimitExceeded = "limit_exceeded";
        /// <summary>No node answered in time. The request may have taken effect.</summary>
        public const string Unavailable = "unavailable";
        /// <summary>A call or message came for an id without a handler.</summary>
        public const string UnknownHandler = "unknown_handler";
        /// <summary>Its handler has no callback or queue for its type.</summary>
        public const string UnknownType = "unknown_type";
        /// <summary>Its payload did not decode.</summary>
        public const string PayloadFailure = "payload_failure";
        /// <summary>One of the game's callbacks threw the inner exception.</summary>
        public const string CallbackThrew = "callback_threw";
        /// <summary>A player's call found a <see cref="RequestQueue{T}"/> full, and was not put in.</summary>
        public const string QueueFull = "queue_full";
        /// <summary>A message was refused or found no room, and no callback was there to hear it.</summary>
        public const string Undelivered = "undelivered";
        /// <summary>The cluster had timed this shard out, or has lost data. The client connects its players again.</summary>
        public const string ShardExpired = "shard_expired";
        /// <summary>The mission was finished from elsewhere. The client goes on in a new one.</summary>
        public const string MissionFinished = "mission_finished";
        /// <summary>Another run has this shard's name. This one no longer reads the inbox, and should stop.</summary>
        public const string Superseded = "superseded";
    }
}
