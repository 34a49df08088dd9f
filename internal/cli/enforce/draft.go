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

// fields are what one call or annotation says: whom it is about, under these two
// keys, and fields of a manifest.
type fields = map[string]any

const moduleKey, rpcKey = "module", "rpc"

func parseFields(text []byte) (fields, error) {
	var said fields
	if err := json.Unmarshal(text, &said); err != nil {
		return nil, err
	}
	if said == nil {
		return nil, errors.New("it is null")
	}
	return said, nil
}

// jsonOf is for values that came from JSON, a formula or a valid manifest.
func jsonOf(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true))
	return string(text)
}

// A draft gathers what is said of each module and RPC, in the order of their first
// mention. The zero value is empty.
type draft struct {
	modules []*item
	items   map[[2]string]*item
}

type item struct {
	at     place
	fields fields
	saidAt map[string]place
	rpcs   []*item
	// call is what its first RegisterRPC said, at callAt.
	call   fields
	callAt place
}

func (d *draft) add(said fields, by statement, faults *findings) {
	at := by.at
	module, _ := said[moduleKey].(string)
	rpc, _ := said[rpcKey].(string)
	if _, aboutRPC := said[rpcKey]; module == "" || aboutRPC && rpc == "" {
		faults.add(at, "the name of the module or of the RPC is missing")
		return
	}
	subject := d.item([2]string{module}, module, at, &d.modules)
	if rpc != "" {
		subject = d.item([2]string{module, rpc}, rpc, at, &subject.rpcs)
	}
	if by.method == "RegisterRPC" && !subject.isFirstCall(said, at, faults) {
		return
	}
	for _, field := range slices.Sorted(maps.Keys(said)) {
		earlier, repeated := subject.fields[field]
		switch {
		case field == moduleKey || field == rpcKey:
		case field == "name" || field == "rpcs":
			faults.add(at, "%s has no place here; use %q and %q", field, moduleKey, rpcKey)
		case !repeated:
			subject.fields[field], subject.saidAt[field] = said[field], at
		default:
			subject.compare(field, said[field], at, earlier, subject.saidAt[field], faults)
		}
	}
}

// isFirstCall holds a later call to the first, also in its default arguments. An
// annotation may fill those in.
func (it *item) isFirstCall(said fields, at place, faults *findings) bool {
	if it.call == nil {
		it.call, it.callAt = said, at
		return true
	}
	for _, p := range signatures["RegisterRPC"] {
		it.compare(p.field, cmp.Or(said[p.field], p.omitted), at, cmp.Or(it.call[p.field], p.omitted), it.callAt, faults)
	}
	return false
}

func (it *item) compare(field string, value any, at place, earlier any, earlierAt place, faults *findings) {
	if jsonOf(value) != jsonOf(earlier) {
		faults.add(at, "%s of %s is %s here, and %s at %s", field, it.fields["name"], jsonOf(value), jsonOf(earlier), earlierAt)
	}
}

func (d *draft) item(key [2]string, name string, at place, list *[]*item) *item {
	if d.items == nil {
		d.items = map[[2]string]*item{}
	}
	if d.items[key] == nil {
		d.items[key] = &item{at: at, fields: fields{"name": name}, saidAt: map[string]place{}}
		*list = append(*list, d.items[key])
	}
	return d.items[key]
}

func (d *draft) manifest(faults *findings) (manifest registry.Manifest) {
	for _, item := range d.modules {
		module := item.read(item.fields, faults)
		for _, name := range module.Retire { // as the reader of manifests would, seeing both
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

var manifestPath = regexp.MustCompile(`^line \d+: modules\[0\]\.(?:rpcs\[0\]\.)?((\w*).*)`)

// read leaves the checking to the reader of manifests, and moves its complaints to
// the lines of the script.
func (it *item) read(module fields, faults *findings) registry.Module {
	manifest, err := registry.ParseManifest([]byte(jsonOf(fields{"modules": []fields{module}})))
	if err == nil {
		return manifest.Modules[0]
	}
	refusal, listed := errors.AsType[*registry.Refusal](err)
	if !listed {
		faults.add(it.at, "%v", err)
		return registry.Module{}
	}
	for _, conflict := range refusal.Conflicts {
		at, message := it.at, conflict.Message
		if match := manifestPath.FindStringSubmatch(message); match != nil {
			if message = match[1]; it.saidAt[match[2]].file != nil {
				at = it.saidAt[match[2]]
			}
		}
		faults.add(at, "%s: %s", it.fields["name"], message)
	}
	return registry.Module{}
}
