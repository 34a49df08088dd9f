// Package transport is what the HTTP, gRPC and NATS endpoints share: the table of
// operations (operations.go), and the steps that every request goes through.
//
// An endpoint finds the [Operation] of a request, wraps the request in a [Source], and
// calls [API.Serve], which does the rest:
//
//  1. It authenticates the caller, and checks the caller's request rate and role. Nothing is
//     decoded before that.
//  2. It reads the request, reserves the memory to decode it, and decodes it.
//  3. It authorizes the decoded request.
//  4. It calls the handler, if the node has caught up with the cluster. For a reply that may
//     be large, it first reserves the memory or finds an equal reply to share.
//  5. It counts the result in the metrics.
//
// A [Stream] goes through step 1 once, and through steps 2 and 3 for each message.
// Each message also counts against the rate.
//
// The table is immutable, so an API is safe for concurrent use. Each request runs on the
// goroutine of its endpoint.
package transport

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/metrics"
	"github.com/shardwarden/shardwarden/internal/service/services"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// Config gives an API its parts.
type Config struct {
	Services *services.Set
	Guard    *access.Guard
	Memory   *limits.Memory
	Metrics  *metrics.Metrics
}

// API serves the operations of one node.
type API struct {
	Config
	// Operations is the whole table. It must not be modified.
	Operations []*Operation

	byName map[string]*Operation
	shared sharedReplies
}

// New returns the API of a node.
func New(config Config) *API {
	a := &API{Config: config, byName: map[string]*Operation{}}
	a.shared.byKey = map[sharedKey]*sharedReply{}
	a.Operations = a.table()
	for _, op := range a.Operations {
		a.byName[op.Name] = op
	}
	return a
}

// Operation returns the row with that name. For a name that is not in the table, it
// returns an operation that nobody may ask for.
func (a *API) Operation(name string) *Operation {
	if op, ok := a.byName[name]; ok {
		return op
	}
	return &Operation{Name: name}
}

// Source is a request that an endpoint has begun to receive. Its methods are called in
// this order, until one fails.
type Source interface {
	// Authenticate returns who sent the request.
	Authenticate(ctx context.Context) (access.Caller, error)
	// Read waits for the request's bytes, and returns their [limits.Weight]. It must not
	// modify request, which only gives the type.
	Read(ctx context.Context, request proto.Message) (weight int, err error)
	// Decode fills request from those bytes.
	Decode(request proto.Message) error
}

// Serve answers one request. Whether or not it fails, the endpoint must release the reply
// once it has sent the answer.
func (a *API) Serve(ctx context.Context, op *Operation, source Source, encoding Encoding) (reply Reply, err error) {
	defer func() { a.Count(op, err) }()
	ctx, err = a.Authenticate(ctx, op, source)
	if err != nil {
		return reply, err
	}
	request := op.newRequest()
	reply.decoded, err = a.Receive(ctx, op, source, request)
	if err != nil {
		return reply, err
	}
	err = a.answer(ctx, op, request, encoding, &reply)
	return reply, err
}

// Authenticate is step 1. It returns a context that names the caller.
func (a *API) Authenticate(ctx context.Context, op *Operation, source Source) (context.Context, error) {
	caller, err := source.Authenticate(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.Guard.CheckRate(caller); err != nil {
		return nil, err
	}
	if err := op.Policy.CheckRole(caller, op.Name); err != nil {
		return nil, err
	}
	return access.With(ctx, caller), nil
}

// Receive is steps 2 and 3. ctx comes from [API.Authenticate], and the caller
// must return the share, whether or not it fails.
func (a *API) Receive(ctx context.Context, op *Operation, source Source, request proto.Message) (limits.Share, error) {
	return a.receive(ctx, op, source, request, a.Memory.Decoded.Take)
}

// A reserveFunc reserves the memory for a decoded request, like [limits.Budget.Take].
type reserveFunc func(ctx context.Context, owner string, weight int) (limits.Share, error)

func (a *API) receive(ctx context.Context, op *Operation, source Source, request proto.Message, reserve reserveFunc) (limits.Share, error) {
	weight, err := source.Read(ctx, request)
	if err != nil {
		return limits.Share{}, err
	}
	caller := access.CallerOf(ctx)
	share, err := reserve(ctx, caller.ID(), weight)
	if err != nil {
		return share, err
	}
	if err := source.Decode(request); err != nil {
		return share, err
	}
	return share, a.Guard.Authorize(caller, op.Policy, op.Name, request)
}

// answer is step 4.
func (a *API) answer(ctx context.Context, op *Operation, request proto.Message, encoding Encoding, reply *Reply) (err error) {
	if op.list != nil {
		if err := a.Services.Lifecycle.CaughtUp(); err != nil {
			return err
		}
		listing, err := op.list(ctx, request)
		if err != nil {
			return err
		}
		return a.share(ctx, listing, encoding, reply)
	}
	reply.built, err = a.reserveReply(ctx, op, request)
	if err != nil {
		return err
	}
	reply.Message, err = a.handle(ctx, op, request)
	return err
}

func (a *API) handle(ctx context.Context, op *Operation, request proto.Message) (proto.Message, error) {
	if !op.servedWhileStarting {
		if err := a.Services.Lifecycle.CaughtUp(); err != nil {
			return nil, err
		}
	}
	return op.handle(ctx, request)
}

// Count is step 5. An endpoint calls it for a request that it refuses before [API.Serve].
// Only the methods of shardwarden.proto are counted.
func (a *API) Count(op *Operation, err error) {
	if op.Method == nil {
		return
	}
	code := "ok"
	if err != nil {
		code = api.AsError(err).GetCode()
	}
	a.Metrics.Requests.WithLabelValues(op.Name, code).Inc()
}
