version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/shardwarden/shardwarden
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/shardwarden/shardwarden
  - local: [go, run, ./internal/transport/openapigen]
    out: api
    strategy: all
