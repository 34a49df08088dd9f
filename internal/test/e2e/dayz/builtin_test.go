package dayz

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// builtIn has the methods of the language's own types.
func (m *machine) builtIn(on any, name string, first any, arguments []*any) any {
	items, _ := on.(*array)
	lookup, _ := on.(*table)
	text, _ := on.(string)
	index, _ := first.(int)
	key, _ := first.(string)
	switch method := strings.TrimPrefix(fmt.Sprintf("%T.%s", on, name), "*dayz."); method {
	case "array.Count":
		return len(items.items)
	case "array.Get":
		return items.items[index]
	case "array.Insert":
		items.items = append(items.items, first)
	case "array.RemoveOrdered":
		items.items = slices.Delete(items.items, index, index+1)
	case "table.Contains":
		return lookup.entries[key] != nil
	case "table.Get":
		if value, present := lookup.entries[key]; present {
			return value
		}
		return lookup.absent
	case "table.Set":
		lookup.entries[key] = *arguments[1]
	case "table.Remove":
		delete(lookup.entries, key)
	case "table.Clear":
		clear(lookup.entries)
	case "string.Length":
		return len(text)
	case "string.Get":
		return text[index : index+1]
	case "string.IndexOf":
		return strings.Index(text, key)
	case "string.ToAscii":
		return int(int8(text[0]))
	case "string.ToType":
		if class := m.classes[text]; class != nil {
			return class
		}
	case "dayz.vector.ToString":
		return fmt.Sprint(on)
	default:
		panic("there is no " + method)
	}
	return nil
}

// writeJSON imitates JsonSerializer. It writes every field, including inherited and unset
// ones, with 0 and 1 for booleans, and with the bytes of strings unchanged.
func writeJSON(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return map[bool]string{false: "0", true: "1"}[value]
	case string:
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
	case vector:
		return fmt.Sprintf("[%.1f,%.1f,%.1f]", value[0], value[1], value[2])
	case *array:
		for _, item := range value.items {
			parts = append(parts, writeJSON(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case *object:
		for _, v := range value.class.allFields() {
			parts = append(parts, strconv.Quote(v.name)+":"+writeJSON(*value.fields[v.name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	default:
		return strconv.Itoa(value.(int))
	}
}

// fieldsRead has "Class.field" for each field that some JSON has filled.
var fieldsRead sync.Map

// readJSON ignores keys that the class lacks. It panics if a value's type differs from
// its field's.
func (m *machine) readJSON(into *object, text string) bool {
	var members map[string]any
	if json.Unmarshal([]byte(text), &members) != nil {
		return false
	}
	m.fill(into, members)
	return true
}

func (m *machine) fill(into *object, members map[string]any) *object {
	for _, v := range into.class.allFields() {
		if member := members[v.name]; member != nil {
			assign(into.fields[v.name], m.fromJSON(member, v.typeName, v.elementType))
			fieldsRead.Store(into.class.name+"."+v.name, true)
		}
	}
	return into
}

func (m *machine) fromJSON(value any, typeName, elementType string) any {
	switch typeName {
	case "bool":
		return value.(bool)
	case "string":
		return value.(string)
	case "int":
		if whole := int32(value.(float64)); float64(whole) == value {
			return int(whole)
		}
		panic(fmt.Sprint(value, " is not an int"))
	case "array":
		items := &array{}
		for _, item := range value.([]any) {
			items.items = append(items.items, m.fromJSON(item, elementType, ""))
		}
		return items
	default:
		return m.fill(m.create(typeName, "", nil).(*object), value.(map[string]any))
	}
}
