package deploy

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A machine is a container, a pod or a host, as the files in this folder describe it.
type machine struct {
	// names are the DNS names that lead to it. Several machines may share one.
	names []string
	// args follow the program's name, and env holds NAME=value.
	args, env []string
	// config is the text of the file that --config names.
	config string
	// files maps the paths of secrets to their text.
	files map[string]string
	// volume is the only folder that it may write to.
	volume string

	// A site sets these when it starts the machine. root stands for the machine's "/".
	node     *rig.Node
	root     string
	settings map[string]string
}

// rewrite returns m with every setting passed through change, wherever it is given.
func (m machine) rewrite(t *testing.T, change func(flag, value string) string) machine {
	t.Helper()
	args := m.args
	env := m.env
	config := map[string]any{}
	testkit.Must(t, yaml.Unmarshal([]byte(m.config), &config))
	m.args, m.env = nil, nil

	// In rising order of precedence: the config file, the environment, the arguments.
	for flag, value := range config {
		list, isList := value.([]any)
		for i, item := range list {
			list[i] = change(flag, fmt.Sprint(item))
		}
		if !isList {
			if changed := change(flag, fmt.Sprint(value)); changed != fmt.Sprint(value) {
				config[flag] = changed
			}
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if flag, ours := strings.CutPrefix(name, "SHARDWARDEN_"); ours {
			value = change(strings.ReplaceAll(strings.ToLower(flag), "_", "-"), value)
		}
		m.env = append(m.env, name+"="+value)
	}
	for _, arg := range args {
		flag, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		switch {
		case hasValue:
			arg = "--" + flag + "=" + change(flag, value)
		case arg != "serve":
			t.Fatalf("write %s as --flag=value, so that its value can be mapped to loopback", arg)
		}
		m.args = append(m.args, arg)
	}

	text, err := yaml.Marshal(config)
	testkit.Must(t, err)
	m.config = string(text)
	return m
}
