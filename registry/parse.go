package registry

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseManifest reads a manifest in YAML or JSON, encoded as UTF-8 or UTF-16.
// The error is a [*Refusal] that names the line and the field of each fault.
// Conflicts between modules are left to [Registry.Apply].
func ParseManifest(data []byte) (Manifest, error) {
	root, err := parseDocument(data)
	if err != nil {
		return Manifest{}, err
	}
	reader := &reader{budget: maxValues}
	var manifest Manifest
	top := value{reader, root, ""}
	top.fields(map[string]func(value){
		"$schema": func(v value) { v.text() }, // for editors
		"modules": func(v value) { manifest.Modules = list(v, readModule) },
	}, nil)
	if len(reader.conflicts) > 0 {
		return Manifest{}, &Refusal{Conflicts: reader.conflicts}
	}
	return manifest, nil
}

func readModule(v value) Module {
	var module Module
	v.fields(map[string]func(value){
		"name":             func(v value) { module.Name = v.text() },
		"version":          func(v value) { module.Version = v.id() },
		"rolled_back_from": func(v value) { module.RolledBackFrom = v.id() },
		"retire":           func(v value) { module.Retire = list(v, value.text) },
		"range":            func(v value) { module.Range = readRange(v) },
		"reserved_ids":     func(v value) { module.ReservedIDs = list(v, value.id) },
		"rpcs":             func(v value) { module.RPCs = list(v, readDefinition) },
	}, func() (found problems) {
		found.name("name", module.Name)
		return append(found, module.problems()...)
	})
	if len(module.Retire) > 0 {
		// Whoever reads the RPCs need not know of the other way to say so.
		defs, _ := module.definitions()
		for i, def := range defs {
			module.RPCs[i].Retired = def.Retired
		}
	}
	return module
}

func readRange(v value) *Range {
	var span Range
	v.fields(map[string]func(value){
		"min": func(v value) { span.Min = v.id() },
		"max": func(v value) { span.Max = v.id() },
	}, func() problems { return span.problems() }) //nolint:gocritic // a method value would copy span before it is read
	return &span
}

func readDefinition(v value) Definition {
	var def Definition
	readers := make(map[string]func(value), len(definitionFields))
	for i := range definitionFields {
		field := &definitionFields[i]
		readers[field.Name] = func(v value) { readScalar(v, field.In(&def)) }
	}
	readers["renamed_from"] = func(v value) { def.RenamedFrom = readNames(v) }
	v.fields(readers, func() problems { return def.normalized("").problems() })
	return *def.normalized("")
}

// readScalar reads v as the type that field has.
func readScalar(v value, field reflect.Value) {
	switch field.Kind() {
	case reflect.String:
		field.SetString(v.text())
	case reflect.Bool:
		field.SetBool(v.boolean())
	case reflect.Float64:
		field.SetFloat(v.number())
	default:
		field.SetInt(v.integer(field.Type().Bits()))
	}
}

// readNames takes one name or a list.
func readNames(v value) string {
	if v.node.Kind != yaml.SequenceNode {
		return v.text()
	}
	var names []string
	size := 0
	for _, name := range list(v, value.text) {
		// YAML's aliases could repeat a long name into gigabytes.
		if size += len(name); size > MaxTextBytes {
			v.fail(LimitExceeded, "is over the limit of %d bytes", MaxTextBytes)
			return ""
		}
		names = append(names, name)
	}
	return strings.Join(names, nameSeparator)
}
