// Command openapigen is the protoc plugin that writes api/openapi.yaml. Run it
// with "make generate".
//
// frame.yaml holds what the .proto files cannot say. Each method with the option
// "route" adds a path to it, and each message that those methods use adds a schema.
package main

import (
	"bytes"
	_ "embed"
	"errors"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/pluginpb"
)

//go:embed frame.yaml
var frame []byte

func main() {
	protogen.Options{}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
		text, err := generate(plugin.Files)
		if err == nil {
			_, err = plugin.NewGeneratedFile("openapi.yaml", "").Write(text)
		}
		return err
	})
}

type document struct {
	OpenAPI    string         `yaml:"openapi"`
	Info       yaml.Node      `yaml:"info"`
	Servers    yaml.Node      `yaml:"servers"`
	Security   yaml.Node      `yaml:"security"`
	Paths      map[string]any `yaml:"paths"`
	Components struct {
		SecuritySchemes yaml.Node      `yaml:"securitySchemes"`
		Parameters      yaml.Node      `yaml:"parameters"`
		Responses       yaml.Node      `yaml:"responses"`
		Schemas         map[string]any `yaml:"schemas"`
	} `yaml:"components"`

	options options
}

func generate(files []*protogen.File) ([]byte, error) {
	options, err := findOptions(files)
	if err != nil {
		return nil, err
	}
	d := document{options: options}
	if err := yaml.Unmarshal(frame, &d); err != nil {
		return nil, err
	}
	for _, file := range files {
		for _, message := range file.Messages {
			if message.Desc.Name() == "Error" { // the frame refers to it
				d.refer(message)
			}
		}
		for _, service := range file.Services {
			for _, method := range service.Methods {
				if err := d.addPath(method); err != nil {
					return nil, err
				}
			}
		}
	}
	// The encoder sorts the keys of a map, so the output is always the same.
	text := bytes.NewBufferString("# Code generated from the files in proto/ by make generate. DO NOT EDIT.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&d), encoder.Close())
	return text.Bytes(), err
}
