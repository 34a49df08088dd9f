package main

import (
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// options reads the options that options.proto declares. It does not use package api
// for that, because this program must build while that package is out of date.
type options struct{ types *protoregistry.Types }

func findOptions(files []*protogen.File) (options, error) {
	types := new(protoregistry.Types)
	for _, file := range files {
		for _, extension := range file.Extensions {
			if err := types.RegisterExtension(dynamicpb.NewExtensionType(extension.Desc)); err != nil {
				return options{}, err
			}
		}
	}
	return options{types}, nil
}

// get returns the value of an option, or nil if it is not declared.
func (o options) get(of protoreflect.Descriptor, name protoreflect.Name) any {
	option, err := o.types.FindExtensionByName(of.ParentFile().Package().Append(name))
	if err != nil {
		return nil
	}
	// The descriptor holds our options as unknown fields, so they are parsed again.
	parsed := of.Options().ProtoReflect().New().Interface()
	if err := (proto.UnmarshalOptions{Resolver: o.types}).Unmarshal(of.Options().ProtoReflect().GetUnknown(), parsed); err != nil {
		return nil
	}
	return proto.GetExtension(parsed, option)
}
