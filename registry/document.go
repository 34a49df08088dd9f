package registry

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// JSON has its own parser, because the YAML parser refuses escaped surrogate pairs, and
// would read a // comment as a key.
var startsAsJSON = regexp.MustCompile(`^\s*(\{\s*["/]|/[/*])`)

// parseDocument turns a YAML or JSON file into a tree of nodes with line numbers, for each of
// its documents.
func parseDocument(data []byte) ([]*yaml.Node, error) {
	if len(data) > MaxDocumentBytes {
		return nil, refuse(LimitExceeded, "the manifest is over the limit of 4 MiB")
	}
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	if err := checkSize(text); err != nil {
		return nil, err
	}
	if startsAsJSON.Match(text) {
		root, err := parseJSON(text)
		return []*yaml.Node{root}, err
	}
	return parseYAML(text)
}

// toUTF8 removes a byte-order mark and decodes UTF-16, as Windows editors and PowerShell
// write it.
func toUTF8(data []byte) ([]byte, error) {
	var unmarked transform.Transformer = transform.Nop
	switch {
	case len(data) < 2:
	case data[0] != 0 && data[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case data[0] == 0 && data[1] != 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unmarked), data)
	if err != nil {
		return nil, refuse(InvalidArgument, "the manifest is not text: %v", err)
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, refuse(InvalidArgument, "line %d: not valid UTF-8; save the file as UTF-8", number)
		}
	}
	return text, nil
}

func parseYAML(text []byte) (roots []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, yamlSyntaxError(text, err)
		}
		if absent(document.Content[0]) {
			continue
		}
		if err := checkNesting(document.Content[0], 1); err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
	if len(roots) == 0 {
		return nil, refuse(InvalidArgument, "the manifest is empty; it needs a list of modules")
	}
	return roots, nil
}

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// yamlSyntaxError adds the right line to a syntax error. The parser itself names the line
// before the enclosing block, which may be pages away, or none at all. So this searches
// for the shortest prefix of the text that fails in the same way.
func yamlSyntaxError(text []byte, fault error) error {
	// The parser has no error value for its own, far deeper, limit.
	if strings.Contains(fault.Error(), "exceeded max depth") {
		return refuse(LimitExceeded, "the manifest is past the limit of nesting, %d", MaxNesting)
	}
	if len(text) > maxSearchedBytes {
		return refuse(InvalidArgument, "not valid YAML: %s", strings.Replace(strings.TrimPrefix(fault.Error(), "yaml: "), "line ", "from line ", 1))
	}
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := sort.Search(len(ends)-1, func(lines int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[lines]]))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == fault.Error()
			}
		}
	})
	// The parser may fail only on the line after the cause.
	near := text[ends[max(0, line-2)]:ends[line]]
	return refuse(InvalidArgument, "line %d: not valid YAML: %s%s", line, parserPrefix.ReplaceAllString(fault.Error(), ""), whitespaceHint(near))
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

func whitespaceHint(lines []byte) string {
	switch {
	case tabIndent.Match(lines):
		return "; indent with spaces, not tabs"
	case bytes.ContainsRune(lines, '\u00a0'):
		return "; this line or the one before has a no-break space (U+00A0)"
	default:
		return ""
	}
}

func checkNesting(node *yaml.Node, depth int) error {
	if depth > MaxNesting && (node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode) {
		return tooDeep(node.Line)
	}
	for _, child := range node.Content {
		if err := checkNesting(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func tooDeep(line int) error {
	return refuse(LimitExceeded, "line %d: past the limit of nesting, %d", line, MaxNesting)
}

func parseJSON(text []byte) (*yaml.Node, error) {
	// Duplicate keys are refused later, with their line, as they are for YAML.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	line := 1
	var counted int64 // the offset up to which lines are counted
	lineAt := func(offset int64) int {
		offset = min(max(offset, counted), int64(len(text)))
		line += bytes.Count(text[counted:offset], []byte("\n"))
		counted = offset
		return line
	}
	top := &yaml.Node{}
	open := []*yaml.Node{top} // the objects and arrays that are not closed yet
	for len(open) > 1 || len(top.Content) == 0 {
		token, err := decoder.ReadToken()
		if err != nil {
			offset := decoder.InputOffset()
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				offset = syntax.ByteOffset
				err = syntax.Err
			}
			return nil, refuse(InvalidArgument, "line %d: not valid JSON: %v", lineAt(offset), err)
		}
		if kind := token.Kind(); kind == '}' || kind == ']' {
			open = open[:len(open)-1]
			continue
		}
		node := jsonNode(token, lineAt(decoder.InputOffset()))
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
		if len(open)-1 > MaxNesting {
			return nil, tooDeep(line)
		}
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		return nil, refuse(InvalidArgument, "line %d: text after the end of the manifest", lineAt(int64(bytes.LastIndex(text, rest))))
	}
	return top.Content[0], nil
}

func jsonNode(token jsontext.Token, line int) *yaml.Node {
	switch token.Kind() {
	case '{':
		return &yaml.Node{Kind: yaml.MappingNode, Line: line}
	case '[':
		return &yaml.Node{Kind: yaml.SequenceNode, Line: line}
	case 'n':
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: line}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token.String(), Line: line}
	}
}

// absent reports whether node is null, "" or [].
func absent(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return len(node.Content) == 0
	}
	return node.Kind == yaml.ScalarNode && (node.Value == "" || node.Tag == "!!null")
}
