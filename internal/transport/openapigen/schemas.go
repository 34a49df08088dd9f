package main

import (
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type schema struct {
	Ref         string     `yaml:"$ref,omitempty"`
	Description string     `yaml:"description,omitempty"`
	Type        string     `yaml:"type,omitempty"`
	Format      string     `yaml:"format,omitempty"`
	Const       bool       `yaml:"const,omitempty"`
	Items       *schema    `yaml:"items,omitempty"`
	Required    []string   `yaml:"required,omitempty,flow"`
	Properties  properties `yaml:"properties,omitempty"`
}

// properties keep the order of the .proto file.
type properties []property

type property struct {
	name   string
	schema *schema
}

func (p properties) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, one := range p {
		value := &yaml.Node{}
		if err := value.Encode(one.schema); err != nil {
			return nil, err
		}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: one.name}, value)
	}
	return mapping, nil
}

// refer returns a reference to the schema of message, and adds that schema if it is missing.
func (d *document) refer(message *protogen.Message) *schema {
	return d.add(message, &schema{}, false)
}

// referToReply is refer for a whole reply, which has the field "ok" and includes
// fields that are zero.
func (d *document) referToReply(message *protogen.Message) *schema {
	ok := property{"ok", &schema{Type: "boolean", Const: true}}
	return d.add(message, &schema{Required: []string{ok.name}, Properties: properties{ok}}, true)
}

func (d *document) add(message *protogen.Message, object *schema, reply bool) *schema {
	name := string(message.Desc.Name())
	reference := &schema{Ref: "#/components/schemas/" + name}
	if d.Components.Schemas[name] != nil {
		return reference
	}
	d.Components.Schemas[name] = object
	object.Type = "object"
	object.Description = prose(message.Comments)
	for _, field := range message.Fields {
		one := property{string(field.Desc.Name()), d.typeOf(field)}
		description, required := describe(field)
		one.schema.Description = description
		if required || reply && !field.Desc.HasPresence() {
			object.Required = append(object.Required, one.name)
		}
		object.Properties = append(object.Properties, one)
	}
	return reference
}

func describe(field *protogen.Field) (description string, required bool) {
	description, required = strings.CutPrefix(prose(field.Comments), "Required.")
	return strings.TrimSpace(description), required
}

// typeOf follows package wirejson, which writes 64-bit integers as numbers.
func (d *document) typeOf(field *protogen.Field) *schema {
	var single *schema
	switch field.Desc.Kind() {
	case protoreflect.MessageKind:
		single = d.refer(field.Message)
	case protoreflect.BoolKind:
		single = &schema{Type: "boolean"}
	case protoreflect.Int32Kind:
		single = &schema{Type: "integer", Format: "int32"}
	case protoreflect.Int64Kind, protoreflect.Uint64Kind:
		single = &schema{Type: "integer", Format: "int64"}
	case protoreflect.DoubleKind:
		single = &schema{Type: "number", Format: "double"}
	case protoreflect.BytesKind:
		single = &schema{Type: "string", Format: "byte"}
	default:
		single = &schema{Type: "string"}
	}
	if d.options.get(field.Desc, "raw_json") == true {
		return &schema{} // any value
	}
	if field.Desc.IsList() {
		return &schema{Type: "array", Items: single}
	}
	return single
}
