package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
)

// dial gives every system one connection, with the same options.
func (b *bench) dial(address string) (*grpc.ClientConn, error) {
	const window = 4 << 20
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	if err == nil {
		b.cleanups = append(b.cleanups, func() { _ = conn.Close() })
	}
	return conn, err
}

// An httpClient keeps a connection open for each caller.
type httpClient struct {
	address, token string
	transport      http.Transport
}

func (b *bench) httpClient(address string) *httpClient {
	endpoint := &httpClient{address: address, transport: http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
	b.cleanups = append(b.cleanups, endpoint.transport.CloseIdleConnections)
	return endpoint
}

// post sends body, and decodes the JSON of the response into reply.
func (c *httpClient) post(ctx context.Context, path string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		return fmt.Errorf("%s: %.200q", response.Status, answer)
	}
	if err := json.Unmarshal(answer, reply); err != nil {
		return fmt.Errorf("the reply is %.200q: %w", answer, err)
	}
	return nil
}

// A message is encoded protobuf. The peers' few fields are encoded by hand, which
// avoids depending on their modules, and costs them less than generated code would.
type message []byte

func (m message) text(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) nested(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) number(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value)) //nolint:gosec // as protobuf does
}

// each yields the values of a field, without the length of those that have one.
func (m message) each(wanted protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			field, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			value := rest[protowire.SizeTag(field):size]
			rest = rest[size:]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if field == wanted && !yield(value) {
				return
			}
		}
	}
}

func (m message) numberAt(field protowire.Number) (number uint64) {
	for value := range m.each(field) {
		number, _ = protowire.ConsumeVarint(value)
	}
	return number
}

func (m message) send(ctx context.Context, conn *grpc.ClientConn, method string) (reply message, err error) {
	err = conn.Invoke(ctx, method, m, &reply, grpc.ForceCodec(messageCodec{}))
	return reply, err
}

// messageCodec passes a message to and from gRPC unchanged.
type messageCodec struct{}

func (messageCodec) Name() string { return "proto" }

func (messageCodec) Marshal(value any) ([]byte, error) { return value.(message), nil }

func (messageCodec) Unmarshal(data []byte, value any) error {
	*value.(*message) = bytes.Clone(data)
	return nil
}
