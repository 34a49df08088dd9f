apiVersion: v2
name: shardwarden
description: RPC rules, rate limits and messages for games that run on many servers
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
