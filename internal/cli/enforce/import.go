package enforce

import (
	"fmt"

	"github.com/shardwarden/shardwarden/registry"
)

// Options say how scripts are read.
type Options struct {
	// Defines are the names that count as defined for #ifdef.
	Defines []string
	// Include are folders whose enums and constants the mod uses.
	Include []string
}

// Scripts are the parsed scripts of one mod.
type Scripts struct {
	root string
	*program
}

// Read parses the scripts under root. Faults in them are left for
// [Scripts.Registrations] and [Scripts.Enums] to report.
func Read(root string, options Options) (*Scripts, error) {
	files, err := readFolders(root, options.Include)
	if err != nil {
		return nil, err
	}
	return &Scripts{root, load(files, options.Defines)}, nil
}

// Notes returns the warnings about the results so far, each with its
// file and line.
func (s *Scripts) Notes() []string {
	return s.notes.lines
}

// Registrations returns what the mod registers with RaG Core, and what its
// annotations add. The error for faults in the scripts is a [*registry.Refusal].
func (s *Scripts) Registrations() (registry.Manifest, error) {
	var draft draft
	for _, statement := range s.statements {
		if values := s.fieldsOf(statement); values != nil {
			draft.add(values, statement, &s.faults)
		}
	}
	for _, use := range s.otherUses {
		if use.owner == service {
			s.faults.add(use.at, "%s is handed on, so only the running game knows its arguments", use.method)
		} else {
			s.notes.add(use.at, "this call is left out: only %s.%s is read", service, use.method)
		}
	}
	manifest := draft.manifest(&s.faults)
	if err := s.faults.refusal(); err != nil {
		return registry.Manifest{}, err
	}
	if len(manifest.Modules) == 0 {
		return manifest, fmt.Errorf("%s registers nothing with %s; for a mod without RaG Core, use --enums", s.root, service)
	}
	return manifest, nil
}

type parameter struct {
	field, typeName string
	// omitted is the default argument, or nil if there is none.
	omitted any
}

// signatures has the parameters of RaG Core's methods, under their names in a manifest.
var signatures = map[string][]parameter{
	"RegisterRange": {{moduleKey, "string", nil}, {"min", "int", nil}, {"max", "int", nil}},
	"RegisterRPC": {
		{moduleKey, "string", nil}, {rpcKey, "string", nil}, {"id", "int", nil}, {"direction", directionEnum, nil},
		{"target_type", "string", ""},
		{"require_authenticated_sender", "bool", false},
		{"require_alive_sender", "bool", false},
		{"require_target_ownership", "bool", false},
		{"min_interval_ms", "int", int64(0)},
		{"max_distance", "float", 0.0},
	},
}

// fieldsOf returns the content of a statement, or nil after an error.
func (s *Scripts) fieldsOf(statement statement) fields {
	if statement.method == "" {
		values, err := parseFields([]byte(statement.annotation))
		if err != nil {
			s.faults.add(statement.at, "what follows %q must be one JSON object: %v", annotationPrefix, err)
		}
		return values
	}
	s.noteSkippedLines(statement.at, statement.lastLine, "arguments of "+statement.method)
	parameters := signatures[statement.method]
	given := len(statement.arguments)
	if given > len(parameters) || given < len(parameters) && parameters[given].omitted == nil {
		s.faults.add(statement.at, "%s does not take %d arguments", statement.method, given)
		return nil
	}
	values := fields{}
	valid := true
	for i, argument := range statement.arguments {
		value, err := s.evaluate(argument, statement.at, statement.scope, nil)
		if err == nil {
			value, err = convert(value, parameters[i].typeName, statement.at)
		}
		if err != nil {
			s.faults.addError(fmt.Errorf("%w (for %s of %s at %s)", err, parameters[i].field, statement.method, statement.at))
			valid = false
		} else if value != parameters[i].omitted {
			values[parameters[i].field] = value
		}
	}
	if !valid {
		return nil
	}
	if statement.method == "RegisterRange" {
		return fields{moduleKey: values[moduleKey], "range": fields{"min": values["min"], "max": values["max"]}}
	}
	return values
}
