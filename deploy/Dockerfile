# From the project's top folder: docker build -f deploy/Dockerfile -t shardwarden .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN mkdir -p /out/data && \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/shardwarden/shardwarden/internal/shared/version.release=$VERSION" \
    -o /out/shardwarden ./cmd/shardwarden

FROM scratch
# For Redis and NATS over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/shardwarden /usr/local/bin/shardwarden
# A new volume takes its owner from these folders.
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/data /secrets
USER 65532:65532
VOLUME /data
# On this address a node refuses to start without a cluster secret.
ENV SHARDWARDEN_DATA=/data SHARDWARDEN_LISTEN=0.0.0.0:7400
# HTTP, gRPC, Raft, NATS, NATS routes.
EXPOSE 7400 7401 7402 7403 7404
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["shardwarden", "ping"]
ENTRYPOINT ["shardwarden"]
CMD ["serve"]
