#nullable enable
#if UNITY_2021_3_OR_NEWER
using System;
using UnityEngine;

namespace Shardwarden.Samples
{
    /// <summary>Put this on an object of the server's scene. Call Chat.OnJoin, OnWhisper and OnLeave from your netcode.</summary>
    public sealed class ChatServer : MonoBehaviour
    {
        public string server = "127.0.0.1:7400";
        public string shardName = "eu-1";

        public ShardClient Shard { get; private set; } = null!;

        public ChatShard Chat { get; private set; } = null!;

        // OnEnable and OnDisable, because Unity skips Awake and OnDestroy when it reloads scripts in Play mode.
        private void OnEnable()
        {
            // Do not put the token in a field: it would be saved with the scene, and shipped to players.
            var token = Environment.GetEnvironmentVariable("SHARDWARDEN_TOKEN");
            Shard = new ShardClient(new ShardConfig { Servers = new[] { server }, Shard = shardName, Token = token });
            Shard.Error += Debug.LogException;
            Shard.Log += Debug.Log;
            Chat = new ChatShard(Shard, (player, line) => Debug.Log($"to {player.Identity}: {line}"));
        }

        private void Update() => Shard.Pump();

        private void OnDisable() => Shard?.Close(TimeSpan.FromSeconds(2));
    }
}
#endif
