package enforce

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/shardwarden/shardwarden/registry"
)

// fields is the content of one call or annotation: fields of a manifest, and under
// moduleKey and rpcKey the module or RPC that they belong to.
type fields = map[string]any

const moduleKey, rpcKey = "module", "rpc"

func parseFields(text []byte) (fields, error) {
	var values fields
	if err := json.Unmarshal(text, &values); err != nil {
		return nil, err
	}
	if values == nil {
		return nil, errors.New("it is null")
	}
	return values, nil
}

// jsonOf encodes a value that came from JSON, a formula or a valid manifest, which cannot
// fail.
func jsonOf(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true))
	return string(text)
}

// A draft collects the fields of each module and RPC, in the order in which they first
// appear. The zero value is empty.
type draft struct {
	modules []*item
	items   map[[2]string]*item
}

// An item is a module or an RPC. setAt has the place that set each field.
type item struct {
	at     place
	fields fields
	setAt  map[string]place
	rpcs   []*item
	// call has the arguments of its first RegisterRPC, which is at callAt.
	call   fields
	callAt place
}

func (d *draft) add(values fields, from statement, faults *diagnostics) {
	at := from.at
	module, _ := values[moduleKey].(string)
	rpc, _ := values[rpcKey].(string)
	_, aboutRPC := values[rpcKey]
	if module == "" || aboutRPC && rpc == "" {
		faults.add(at, "the name of the module or of the RPC is missing")
		return
	}
	subject := d.item([2]string{module}, module, at, &d.modules)
	if rpc != "" {
		subject = d.item([2]string{module, rpc}, rpc, at, &subject.rpcs)
	}
	if from.method == "RegisterRPC" {
		if subject.call != nil {
			subject.compareCalls(values, at, faults)
			return
		}
		subject.call = values
		subject.callAt = at
	}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		earlier, repeated := subject.fields[field]
		switch {
		case field == moduleKey || field == rpcKey:
		case field == "name" || field == "rpcs":
			faults.add(at, "%s has no place here; use %q and %q", field, moduleKey, rpcKey)
		case !repeated:
			subject.fields[field] = values[field]
			subject.setAt[field] = at
		default:
			subject.compare(field, values[field], at, earlier, subject.setAt[field], faults)
		}
	}
}

// compareCalls requires a later call to repeat the first, also in its default arguments.
// Only an annotation may fill those in.
func (it *item) compareCalls(values fields, at place, faults *diagnostics) {
	for _, p := range signatures["RegisterRPC"] {
		it.compare(p.field, cmp.Or(values[p.field], p.omitted), at, cmp.Or(it.call[p.field], p.omitted), it.callAt, faults)
	}
}

func (it *item) compare(field string, value any, at place, earlier any, earlierAt place, faults *diagnostics) {
	if jsonOf(value) != jsonOf(earlier) {
		faults.add(at, "%s of %s is %s here, and %s at %s", field, it.fields["name"], jsonOf(value), jsonOf(earlier), earlierAt)
	}
}

func (d *draft) item(key [2]string, name string, at place, list *[]*item) *item {
	if d.items == nil {
		d.items = map[[2]string]*item{}
	}
	if d.items[key] == nil {
		d.items[key] = &item{at: at, fields: fields{"name": name}, setAt: map[string]place{}}
		*list = append(*list, d.items[key])
	}
	return d.items[key]
}

func (d *draft) manifest(faults *diagnostics) (manifest registry.Manifest) {
	for _, item := range d.modules {
		module := item.read(item.fields, faults)
		for _, name := range module.Retire { // as ParseManifest does when it sees both
			if rpc := d.items[[2]string{module.Name, name}]; rpc != nil {
				rpc.fields["retired"] = true
			}
		}
		for _, rpc := range item.rpcs {
			// The module's other fields would only repeat their faults.
			alone := fields{"name": "-", "rpcs": []fields{rpc.fields}}
			module.RPCs = append(module.RPCs, rpc.read(alone, faults).RPCs...)
		}
		manifest.Modules = append(manifest.Modules, module)
	}
	return manifest
}

// parseModule returns a validated manifest of one module.
func parseModule(module fields) (registry.Manifest, error) {
	return registry.ParseManifest([]byte(jsonOf(fields{"modules": []fields{module}})))
}

var manifestPath = regexp.MustCompile(`^line \d+: modules\[0\]\.(?:rpcs\[0\]\.)?((\w*).*)`)

// read has [registry.ParseManifest] validate a module, and reports its errors at the lines
// of the script.
func (it *item) read(module fields, faults *diagnostics) registry.Module {
	manifest, err := parseModule(module)
	if err == nil {
		return manifest.Modules[0]
	}
	refusal, listed := errors.AsType[*registry.Refusal](err)
	if !listed {
		faults.add(it.at, "%v", err)
		return registry.Module{}
	}
	for _, conflict := range refusal.Conflicts {
		at := it.at
		message := conflict.Message
		if match := manifestPath.FindStringSubmatch(message); match != nil {
			message = match[1]
			if it.setAt[match[2]].file != nil {
				at = it.setAt[match[2]]
			}
		}
		faults.add(at, "%s: %s", it.fields["name"], message)
	}
	return registry.Module{}
}
