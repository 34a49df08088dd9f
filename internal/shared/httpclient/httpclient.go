// Package httpclient calls a node's HTTP API. The command line and joining nodes
// use it; shards use package client.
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
)

// DefaultPort is a node's HTTP port unless it is told otherwise.
const DefaultPort = "7400"

// maxReplyBytes is above the dump of the largest registry.
const maxReplyBytes = 1 << 30

// HostPort accepts "host", "host:port" and either after "http://" or "https://".
func HostPort(server string) string {
	server = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(server), "http://"), "https://"), "/")
	if _, _, err := net.SplitHostPort(server); err != nil {
		return net.JoinHostPort(strings.Trim(server, "[]"), DefaultPort)
	}
	return server
}

// Do is [Credentials.Do] without any.
func Do(ctx context.Context, method, server, path string, body []byte) ([]byte, error) {
	return Credentials{}.Do(ctx, method, server, path, body)
}

// Do sends one request and returns the body of a 200 reply. The error is an
// [*api.Error].
func (c Credentials) Do(ctx context.Context, method, server, path string, body []byte) ([]byte, error) {
	c, server = c.For(server), HostPort(server)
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
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: c.TLS}).RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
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

// explain tells a failure of TLS, which no retry mends, from a node that is away.
func (c Credentials) explain(server string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	mismatch, refused := errors.AsType[secret.MismatchError](secret.Explain(err))
	switch {
	case !refused:
		return api.Errorf(api.CodeUnavailable, "no node answers HTTP at %s: %v", server, err)
	case c.TLS != nil && c.TLS.ServerName == secret.ServerName:
		return api.Errorf(api.CodeUnauthenticated, "cannot talk to the node at %s: %v", server, mismatch)
	default:
		return api.Errorf(api.CodeUnauthenticated, "TLS with %s failed: %v; check the CA and any client certificate, and that the node has --tls-cert", server, err)
	}
}

// Decode reads a reply. It lets unknown fields pass: the node may be newer.
func Decode(body []byte, reply proto.Message) error {
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, reply); err != nil {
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

// Status is [Credentials.Status] without any.
func Status(ctx context.Context, server string, quick bool) (*api.ClusterStatusResponse, error) {
	return Credentials{}.Status(ctx, server, quick)
}

// Status asks one node about the cluster. If quick, the node asks no other, and
// so reports no member as healthy.
func (c Credentials) Status(ctx context.Context, server string, quick bool) (*api.ClusterStatusResponse, error) {
	path := "/v1/cluster/status"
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

// GRPCAddresses puts the node that answered first, under the host by which it
// was reached: that works even where the address that it advertises does not.
// reachedAt may be empty.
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
