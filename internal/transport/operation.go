package transport

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/shared/routes"
)

// Operation is a row of the table of operations.
type Operation struct {
	// Name is the method's name, as it appears in metrics and errors.
	Name   string
	Policy access.Policy
	// Method is nil for an operation that is not in shardwarden.proto.
	Method protoreflect.MethodDescriptor
	Route  routes.Route
	// HandleStream is nil unless the method streams.
	HandleStream func(*Stream) error

	newRequest func() proto.Message
	handle     func(context.Context, proto.Message) (proto.Message, error)
	// list takes the place of handle for a reply that requests share.
	list func(context.Context, proto.Message) (catalog.Listing, error)
	// largeReply is set if [replyItems] knows the request.
	largeReply bool
	// servedWhileStarting is set if the operation does not need a node that has caught up.
	servedWhileStarting bool
}

func newOperation(request proto.Message, policy access.Policy) *Operation {
	method := routes.Method(request)
	return &Operation{Name: string(method.Name()), Policy: policy, Method: method, Route: routes.Of(method)}
}

// unary returns the row for a handler that answers one request with one reply.
func unary[T any, Request interface {
	*T
	proto.Message
}, Reply proto.Message](policy access.Policy, handler func(context.Context, Request) (Reply, error)) *Operation {
	op := newOperation(Request(nil), policy)
	op.newRequest = func() proto.Message { return Request(new(T)) }
	op.handle = func(ctx context.Context, message proto.Message) (proto.Message, error) {
		request, _ := message.(Request)
		return handler(ctx, request)
	}
	return op
}

// listing is [unary] for a handler whose reply is built once for all who ask for the same.
func listing[T any, Request interface {
	*T
	proto.Message
}](policy access.Policy, handler func(context.Context, Request) (catalog.Listing, error)) *Operation {
	op := newOperation(Request(nil), policy)
	op.newRequest = func() proto.Message { return Request(new(T)) }
	op.list = func(ctx context.Context, message proto.Message) (catalog.Listing, error) {
		request, _ := message.(Request)
		return handler(ctx, request)
	}
	return op
}

// streaming returns the row for a method that only gRPC serves, as a stream. Its handler
// must check that the node is ready, and end when the node drains.
func streaming[Request proto.Message](policy access.Policy, handler func(*Stream) error) *Operation {
	var request Request
	return newOperation(request, policy).streamedBy(handler)
}

// streamedBy adds the code that brings a stream's messages to a unary handler, through
// [Stream.handle].
func (op *Operation) streamedBy(handler func(*Stream) error) *Operation {
	op.HandleStream = handler
	return op
}

// withLargeReply makes a request reserve memory for its reply, which [replyItems] estimates.
func (op *Operation) withLargeReply() *Operation {
	op.largeReply = true
	return op
}

// whileStarting lets a node answer the operation before it has caught up.
func (op *Operation) whileStarting() *Operation {
	op.servedWhileStarting = true
	return op
}
