// Package routes finds the HTTP route of an operation, which the .proto file gives
// as an option of its method. Nodes and their callers both look it up here.
package routes

import (
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
)

// Route is where an operation is served over HTTP. Every route takes a POST.
type Route struct {
	// Path is empty for an operation that only gRPC serves.
	Path string
	// Read is true if the route also takes a GET, with the fields in the query.
	Read bool
}

// Of returns the route of a method.
func Of(method protoreflect.MethodDescriptor) Route {
	option, _ := proto.GetExtension(method.Options(), api.E_Route).(string)
	verb, path, _ := strings.Cut(option, " ")
	return Route{Path: path, Read: verb == http.MethodGet}
}

// Method returns the method that takes this type of request, which may be a nil
// pointer. It panics if no method does, since that is a bug in the caller.
func Method(request proto.Message) protoreflect.MethodDescriptor {
	name := request.ProtoReflect().Descriptor().Name()
	// buf lint makes sure that every request is named after its method.
	methods := api.File_shardwarden_v1_shardwarden_proto.Services().Get(0).Methods()
	method := methods.ByName(protoreflect.Name(strings.TrimSuffix(string(name), "Request")))
	if method == nil {
		panic("routes: " + name + " is not the request of any method")
	}
	return method
}

// Path returns the path to which this type of request is sent.
func Path(request proto.Message) string { return Of(Method(request)).Path }
