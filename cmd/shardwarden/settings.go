package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

const (
	envPrefix = "SHARDWARDEN_"
	// typoDistance is the largest edit distance at which a name counts as a typo of a flag.
	typoDistance = 2
)

// settings gives kong the flags of the --config file. One file serves all
// commands, each of which takes the keys that it knows.
type settings struct {
	values map[string]string
}

func newParser(ctx context.Context, settings *settings) *kong.Kong {
	return kong.Must(&commands{}, append(typedValues(),
		kong.Name("shardwarden"),
		kong.Description("RPC rules, rate limits and messages for games that run on many servers."),
		kong.DefaultEnvars("SHARDWARDEN"), kong.Resolvers(settings),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.BindTo(ctx, (*context.Context)(nil)))...)
}

func (*settings) Validate(*kong.Application) error { return nil }

// Resolve lets a variable win over the file.
//
//nolint:nilnil // kong's way to say "not set here"
func (s *settings) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	value, ok := s.values[flag.Name]
	if !ok || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	return value, nil
}

// parse reads the --config file, and then parses args.
func (s *settings) parse(parser *kong.Kong, args []string) (*kong.Context, error) {
	if err := s.load(parser.Model.Node, args); err != nil {
		return nil, err
	}
	return parser.Parse(args)
}

func (s *settings) load(root *kong.Node, args []string) error {
	flags := flagNames(root)
	if err := checkEnvironment(flags); err != nil {
		return err
	}
	path := os.Getenv(envPrefix + "CONFIG")
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--config="); ok {
			path = value
		} else if arg == "--config" && i+1 < len(args) {
			path = args[i+1]
		}
	}
	if path == "" {
		return nil
	}
	file, err := os.Open(path) //nolint:gosec // the user's own file
	if err != nil {
		return err
	}
	defer file.Close()
	s.values, err = readSettings(file, flags)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func flagNames(node *kong.Node) []string {
	names := map[string]bool{}
	for _, flag := range node.Flags {
		names[flag.Name] = true
	}
	for _, child := range node.Children {
		for _, name := range flagNames(child) {
			names[name] = true
		}
	}
	delete(names, "help")
	return slices.Sorted(maps.Keys(names))
}

// readSettings reads all documents of a file as one. It never quotes a value in an error,
// because it may be a password.
func readSettings(file io.Reader, flags []string) (map[string]string, error) {
	decoder := yaml.NewDecoder(io.LimitReader(file, 1<<20))
	values := map[string]string{}
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, err
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && root.Tag != "!!null" {
			return nil, errors.New("it must hold lines of the form flag: value")
		}
		for pair := range slices.Chunk(root.Content, 2) {
			if err := readSetting(values, pair[0], pair[1], flags); err != nil {
				return nil, fmt.Errorf("line %d: %w", pair[0].Line, err)
			}
		}
	}
}

func readSetting(values map[string]string, key, value *yaml.Node, flags []string) error {
	if strings.HasPrefix(key.Value, "x-") { // a place for anchors
		return nil
	}
	name := strings.ReplaceAll(key.Value, "_", "-")
	if !slices.Contains(flags, name) {
		nearest, _ := nearestFlag(name, flags)
		return fmt.Errorf("unknown key %q; did you mean %q?", key.Value, nearest)
	}
	if name == "config" {
		return errors.New("one file cannot name another")
	}
	if _, repeated := values[name]; repeated {
		return fmt.Errorf("%s is given twice", name)
	}
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	var items []string
	if value.Kind == yaml.ScalarNode {
		items = []string{value.Value}
	} else if err := value.Decode(&items); err != nil {
		return fmt.Errorf("%s must be a value or a list of values", name)
	}
	if value.Tag != "!!null" {
		values[name] = strings.Join(items, ",")
	}
	return nil
}

// serviceLink matches the variables that Kubernetes sets for each Service, such as SHARDWARDEN_REDIS_PORT.
var serviceLink = regexp.MustCompile(`_(PORT|SERVICE)(_|$)`)

// checkEnvironment refuses a SHARDWARDEN_ variable that looks like a typo of a flag. It
// unsets empty ones, because that is how templates and Compose files say "not set".
func checkEnvironment(flags []string) error {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		rest, ours := strings.CutPrefix(name, envPrefix)
		if !ours || serviceLink.MatchString(name) {
			continue
		}
		if value == "" {
			_ = os.Unsetenv(name) // the name is known to be valid
		}
		nearest, distance := nearestFlag(strings.ReplaceAll(strings.ToLower(rest), "_", "-"), flags)
		if distance > 0 && distance <= typoDistance {
			return fmt.Errorf("unknown variable %s; did you mean %s?", name, envPrefix+strings.ToUpper(strings.ReplaceAll(nearest, "-", "_")))
		}
	}
	return nil
}

func nearestFlag(name string, flags []string) (nearest string, distance int) {
	nearest = slices.MinFunc(flags, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	return nearest, levenshtein.ComputeDistance(name, nearest)
}
