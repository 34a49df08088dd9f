package fsm

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// An older node halts on a field that it does not know. Worse, it refuses a value that it
// does not know, while newer replicas accept it. So this test walks all that is stored. Each
// field and each value of an enum must stand in the fields.txt of one format, and data that
// holds nothing else must take exactly that format.
func TestEveryStoredFieldAndValueHasAFormat(t *testing.T) {
	w := &fieldWalk{t: t, formats: listedFormats(t), enums: enumValues(t, ".", "../registry"), seen: map[string]bool{}}
	for _, root := range []formatted{&Command{}, &storedState{}, &storedBackup{}} {
		w.root = root
		w.visit(reflect.ValueOf(root).Elem(), fmt.Sprintf("%T", root), firstFormat)
	}
	for _, line := range slices.Sorted(maps.Keys(w.seen)) {
		if w.formats[line] == 0 {
			t.Errorf("this has no format; add it to fsm/testdata/format%d/fields.txt, unless that format is released "+
				"(see \"Changing what is stored\" in CONTRIBUTING.md):\n%s", newestFormat, line)
		}
	}
	for line, format := range w.formats {
		if !w.seen[line] {
			t.Errorf("format %d has this, so it must stay:\n%s", format, line)
		}
	}
}

// A fieldWalk sets one field of root at a time.
type fieldWalk struct {
	t       *testing.T
	root    formatted
	formats map[string]int      // by line of fields.txt
	enums   map[string][]string // values by type
	seen    map[string]bool
}

// visit leaves value zero again. want is the format of the fields that lead to it.
func (w *fieldWalk) visit(value reflect.Value, path string, want int) {
	defer value.SetZero()
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(takenAt))
		w.check(path, want)
	case value.Kind() == reflect.Struct:
		w.visitFields(value, path, want)
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		w.visit(value.Elem(), path, want)
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		w.visit(value.Index(0), path, want)
	case value.Type().PkgPath() != "":
		w.visitEnum(value, path, want)
	default:
		w.setSample(value, path)
		w.check(path, want)
	}
}

func (w *fieldWalk) visitFields(value reflect.Value, path string, want int) {
	for field, content := range value.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		if name == "" {
			name = field.Name
		}
		format := w.formatOf(fmt.Sprintf("%s.%s %s", value.Type(), name, field.Type))
		if format > want && !strings.Contains(options, "omit") {
			w.t.Errorf("%s.%s must be omitted when it is zero, or older nodes would meet it", path, name)
		}
		w.visit(content, path+"."+name, max(want, format))
	}
}

func (w *fieldWalk) visitEnum(value reflect.Value, path string, want int) {
	constants := w.enums[value.Type().String()]
	if len(constants) == 0 {
		w.t.Errorf("%s: found no string constants of type %s", path, value.Type())
	}
	for _, constant := range constants {
		value.SetString(constant)
		format := w.formatOf(fmt.Sprintf("%s = %s", value.Type(), constant))
		w.check(path+" = "+constant, max(want, format))
	}
}

func (w *fieldWalk) setSample(value reflect.Value, path string) {
	// 2 is the lowest number that raise_format takes.
	switch {
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String:
		value.SetString("text")
	case value.CanInt():
		value.SetInt(2)
	case value.CanUint():
		value.SetUint(2)
	case value.CanFloat():
		value.SetFloat(2)
	default:
		w.t.Errorf("%s: this test cannot look into a %s yet", path, value.Type())
	}
}

func (w *fieldWalk) formatOf(line string) int {
	w.seen[line] = true
	return w.formats[line]
}

func (w *fieldWalk) check(path string, want int) {
	if got := w.root.format(); got != want {
		w.t.Errorf("%s is listed under format %d, but gets %d from format.go, or from Format in internal/shared/fields/table.go", path, want, got)
	}
}

// The lists name Go types, and that of a released format is never edited. These types have
// other names in the code.
var renamedTypes = strings.NewReplacer("fsm.book", "fsm.moduleHistory", "fsm.keptEdit", "fsm.storedEdit")

func listedFormats(t *testing.T) map[string]int {
	formats := map[string]int{}
	for format := firstFormat; format <= newestFormat; format++ {
		for line := range strings.Lines(string(fixtureOf(t, format, "fields.txt"))) {
			formats[renamedTypes.Replace(strings.TrimSpace(line))] = format
		}
	}
	return formats
}

// enumValues reads the typed string constants of packages from their source, since
// reflection cannot list them.
func enumValues(t *testing.T, dirs ...string) map[string][]string {
	values := map[string][]string{}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		must(t, err)
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			must(t, err)
			addConstants(values, file)
		}
	}
	return values
}

func addConstants(values map[string][]string, file *ast.File) {
	for node := range ast.Preorder(file) {
		spec, isValue := node.(*ast.ValueSpec)
		if !isValue {
			continue
		}
		typeName := fmt.Sprintf("%s.%v", file.Name, spec.Type)
		for _, expression := range spec.Values {
			literal, isLiteral := expression.(*ast.BasicLit)
			if isLiteral && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value) // the parser has checked it
				values[typeName] = append(values[typeName], text)
			}
		}
	}
}
