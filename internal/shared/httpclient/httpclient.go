// Package httpclient calls a node's HTTP API, and holds the credentials for HTTP and gRPC. The
// command line and joining nodes use it, and package client discovers nodes with it.
//
// It keeps no state. Each request has a connection of its own, so all functions are safe for
// concurrent use.
package httpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/routes"
)

// DefaultPort is a node's HTTP port unless it is told otherwise.
const DefaultPort = "7400"

// maxReplyBytes is above the dump of the largest registry.
const maxReplyBytes = 1 << 30

// HostPort returns "host:port" for "host", "host:port", or either after "http://" or "https://".
func HostPort(server string) string {
	server = strings.TrimSpace(server)
	server = strings.TrimPrefix(server, "http://")
	server = strings.TrimPrefix(server, "https://")
	server = strings.TrimSuffix(server, "/")
	if _, _, err := net.SplitHostPort(server); err != nil {
		return net.JoinHostPort(strings.Trim(server, "[]"), DefaultPort)
	}
	return server
}

// Do is [Credentials.Do] without credentials.
func Do(ctx context.Context, method, server, path string, body []byte) ([]byte, error) {
	return Credentials{}.Do(ctx, method, server, path, body)
}

// Do sends one request and returns the body of a 200 reply. The error is, or wraps, an
// [*api.Error].
func (c Credentials) Do(ctx context.Context, method, server, path string, body []byte) ([]byte, error) {
	c = c.For(server)
	server = HostPort(server)
	if err := c.Check(server); err != nil {
		return nil, err
	}
	scheme := "http://"
	if c.TLS != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+server+path, bytes.NewReader(body))
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "%q is not the address of a node", server)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	// Nodes are reached directly: a proxy meant for the web would only be in the way.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: c.TLS}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, c.explain(server, err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, c.explain(server, err)
	}
	if response.StatusCode == http.StatusOK {
		return body, nil
	}
	var failure struct{ Error json.RawMessage }
	refusal := &api.Error{}
	if json.Unmarshal(body, &failure) != nil || Decode(failure.Error, refusal) != nil || refusal.GetCode() == "" {
		return nil, api.Errorf(api.CodeUnavailable, "%s answers %s, which is not how a node would", server, response.Status)
	}
	return nil, refusal
}

// explain gives an error its code. A node that is unreachable is worth a retry, and a TLS
// failure is not.
func (c Credentials) explain(server string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	mismatch, refused := errors.AsType[secret.MismatchError](secret.Explain(err))
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case network != nil && network.Op == "dial":
		return dialError{api.Errorf(api.CodeUnavailable, "no node answers HTTP at %s: %v", server, err)}
	case !refused:
		return api.Errorf(api.CodeUnavailable, "no node answers HTTP at %s: %v", server, err)
	case c.TLS != nil && c.TLS.ServerName == secret.ServerName:
		return api.Errorf(api.CodeUnauthenticated, "cannot talk to the node at %s: %v", server, mismatch)
	default:
		return api.Errorf(api.CodeUnauthenticated, "TLS with %s failed: %v; check the CA and any client certificate, and that the node has --tls-cert", server, err)
	}
}

// A dialError is the [*api.Error] of a request that got no connection.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// NeverSent reports whether a request failed before it reached a node, so that it had no effect.
func NeverSent(err error) bool {
	_, is := errors.AsType[dialError](err)
	return is
}

// Decode reads a reply. It ignores unknown fields, because the node may be newer.
func Decode(body []byte, reply proto.Message) error {
	options := protojson.UnmarshalOptions{DiscardUnknown: true}
	if err := options.Unmarshal(body, reply); err != nil {
		return api.Errorf(api.CodeUnavailable, "the reply is not that of a node: %v", err)
	}
	return nil
}

// DecodeReply is [Decode] for the body of a success. Other servers answer 200
// with JSON too, which would otherwise read as a reply with every field absent.
func DecodeReply(body []byte, reply proto.Message) error {
	var envelope struct{ OK bool }
	if json.Unmarshal(body, &envelope) != nil || !envelope.OK {
		return api.Errorf(api.CodeUnavailable, "the reply is not that of a node: %.40q", body)
	}
	return Decode(body, reply)
}

// Status is [Credentials.Status] without credentials.
func Status(ctx context.Context, server string, quick bool) (*api.ClusterStatusResponse, error) {
	return Credentials{}.Status(ctx, server, quick)
}

// Status asks one node about the cluster. If quick, the node asks no other, and
// so reports no member as healthy.
func (c Credentials) Status(ctx context.Context, server string, quick bool) (*api.ClusterStatusResponse, error) {
	path := routes.Path(&api.ClusterStatusRequest{})
	if quick {
		path += "?quick=1"
	}
	body, err := c.Do(ctx, http.MethodGet, server, path, nil)
	if err != nil {
		return nil, err
	}
	status := &api.ClusterStatusResponse{}
	return status, DecodeReply(body, status)
}

// GRPCAddresses lists the gRPC addresses of all members, beginning with the node that gave the
// status. reachedAt is the HTTP address at which that node was reached, or empty. Its host comes
// first, because it works even where the address that the node advertises does not.
func GRPCAddresses(status *api.ClusterStatusResponse, reachedAt string) (addresses []string) {
	for _, member := range status.GetMembers() {
		if member.GetId() != status.GetNode() {
			addresses = append(addresses, member.GetGrpcAddress())
			continue
		}
		host, port, _ := net.SplitHostPort(HostPort(reachedAt))
		_, httpPort, _ := net.SplitHostPort(member.GetAddress())
		_, grpcPort, _ := net.SplitHostPort(member.GetGrpcAddress())
		own := []string{member.GetGrpcAddress()}
		if reachedAt != "" && port == httpPort {
			own = slices.Compact([]string{net.JoinHostPort(host, grpcPort), member.GetGrpcAddress()})
		}
		addresses = append(own, addresses...)
	}
	return addresses
}
