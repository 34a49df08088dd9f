using System;
using System.Collections.Generic;

namespace Shardwarden
{
    /// <summary>
    /// An error with a stable <see cref="Code"/>. Most are not thrown, but delivered in a <see cref="Result{T}"/> or to
    /// <see cref="ShardClient.Error"/>.
    /// </summary>
    public sealed class ShardwardenException : Exception
    {
        private const long LongestRetryAfterMs = 5000; // more than a node asks for

        internal ShardwardenException(string code, string message, Exception? cause = null) : base(code + ": " + message, cause)
        {
            Code = code;
            Detail = message;
        }

        /// <summary>One of <see cref="ErrorCodes"/>, or another error code of the HTTP API.</summary>
        public string Code { get; }

        /// <summary>The id of the RPC that the error concerns, or 0.</summary>
        public int RpcId { get; internal set; }

        /// <summary>If <see cref="ShardClient.Apply"/> was refused, each of the conflicts that caused it.</summary>
        public IReadOnlyList<ShardwardenException> Conflicts { get; private set; } = Array.Empty<ShardwardenException>();

        internal string Detail { get; }

        /// <summary>If the token is over its request rate, how long the node asks the client to wait. Otherwise zero.</summary>
        internal TimeSpan RetryAfter { get; private set; }

        /// <summary>The same request may succeed in a moment.</summary>
        internal bool IsTemporary => Code == ErrorCodes.Unavailable;

        internal static ShardwardenException Invalid(string message) => new ShardwardenException(ErrorCodes.InvalidArgument, message);

        internal static ShardwardenException Unavailable(string message, Exception? cause = null) =>
            new ShardwardenException(ErrorCodes.Unavailable, message, cause);

        internal static ShardwardenException From(Exception error) => error as ShardwardenException ?? Unavailable(error.Message, error);

        internal static ShardwardenException FromJson(Json json) =>
            new ShardwardenException(json["code"].Text, json["message"].Text)
            {
                Conflicts = json["conflicts"].List(FromJson),
                RetryAfter = TimeSpan.FromMilliseconds(Math.Clamp(json["retry_after_ms"].Long, 0, LongestRetryAfterMs)),
            };
    }

    /// <summary>The result of a request: a value or an error.</summary>
    public readonly struct Result<T>
    {
        private readonly T value;

        internal Result(T value, ShardwardenException? error)
        {
            this.value = value;
            Error = error;
        }

        /// <summary>Why the request failed, or null if it succeeded.</summary>
        public ShardwardenException? Error { get; }

        /// <summary>The value. Reading it throws <see cref="Error"/> if the request failed.</summary>
        public T Value => Error == null ? value : throw Error;
    }

    /// <summary>The error codes that the client itself produces. Nodes return others too.</summary>
    public static class ErrorCodes
    {
        /// <summary>A field is missing, or has an invalid value.</summary>
        public const string InvalidArgument = "invalid_argument";
        /// <summary>The cluster does not accept the token, or TLS failed.</summary>
        public const string Unauthenticated = "unauthenticated";
        /// <summary>A limit was exceeded. The message says which.</summary>
        public const string LimitExceeded = "limit_exceeded";
        /// <summary>No node answered in time. The request may have taken effect.</summary>
        public const string Unavailable = "unavailable";
        /// <summary>A call or message arrived for an RPC id that has no handler.</summary>
        public const string UnknownHandler = "unknown_handler";
        /// <summary>The handler has no callback or queue for the type of a call or message.</summary>
        public const string UnknownType = "unknown_type";
        /// <summary>The payload of a call or message could not be decoded.</summary>
        public const string PayloadFailure = "payload_failure";
        /// <summary>One of the game's callbacks threw the inner exception.</summary>
        public const string CallbackThrew = "callback_threw";
        /// <summary>A player's call was dropped because its <see cref="RequestQueue{T}"/> was full.</summary>
        public const string QueueFull = "queue_full";
        /// <summary>A message without a callback was refused or found an inbox full, or a message could not follow its player.</summary>
        public const string Undelivered = "undelivered";
        /// <summary>The cluster had timed this shard out, or has lost data. The client connects its players again.</summary>
        public const string ShardExpired = "shard_expired";
        /// <summary>Someone else finished this shard's mission. The client continues in a new one.</summary>
        public const string MissionFinished = "mission_finished";
        /// <summary>Another process has started with this shard's name. This one has stopped reading the inbox, and should exit.</summary>
        public const string Superseded = "superseded";
    }
}
