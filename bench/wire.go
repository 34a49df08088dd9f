package main

import (
	"bytes"
	"context"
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
		b.undo = append(b.undo, func() { _ = conn.Close() })
	}
	return conn, err
}

// An httpDoor keeps a connection open for each caller.
type httpDoor struct {
	address, token string
	transport      http.Transport
}

func (b *bench) door(address string) *httpDoor {
	door := &httpDoor{address: address, transport: http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}}
	b.undo = append(b.undo, door.transport.CloseIdleConnections)
	return door
}

func (d *httpDoor) post(ctx context.Context, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/json"); d.token != "" {
		request.Header.Set("Authorization", "Bearer "+d.token)
	}
	reply, err := d.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusTooManyRequests {
		return nil, fmt.Errorf("%s: %.200q", reply.Status, answer)
	}
	return answer, err
}

// A message is protobuf as it is on the wire. The peers' few fields are written
// so, which spares us their modules and costs them less than generated code would.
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
			if rest = rest[size:]; kind == protowire.BytesType {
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
	err = conn.Invoke(ctx, method, m, &reply, grpc.ForceCodec(asIs{}))
	return reply, err
}

// asIs is the codec of a message.
type asIs struct{}

func (asIs) Name() string { return "proto" }

func (asIs) Marshal(value any) ([]byte, error) { return value.(message), nil }

func (asIs) Unmarshal(data []byte, value any) error {
	*value.(*message) = bytes.Clone(data)
	return nil
}
