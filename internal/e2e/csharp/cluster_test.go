//go:build csharp

package csharp

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/rig"
	"github.com/shardwarden/shardwarden/internal/testkit"
)

var only = flag.String("only", "", "run only the C# tests whose names contain this")

func TestCSharpClient(t *testing.T) {
	for _, runtime := range []string{"DOTNET", "MONO"} {
		t.Run(runtime, func(t *testing.T) {
			if os.Getenv(runtime) == "" {
				t.Fatalf("$%s is not set; run make test-csharp", runtime)
			}
			newWorld(t).run(t, os.Getenv(runtime))
		})
	}
}

// A world is what the C# tests run against. They ask for its facts and faults by
// printing a line "rig VERB ARGUMENT", and read the answer.
type world struct {
	nodes []*rig.Node
	// proxy stands before the first node, and hastyProxy before a lone one that times shards out.
	proxy, hastyProxy *rig.Proxy
	facts             map[string]string
}

func newWorld(t *testing.T) *world {
	security, err := rig.NewSecurity(t.TempDir())
	testkit.Must(t, err)
	w, args := &world{}, []string{"--redis", testkit.Redis(t).URL()}
	var addresses []string
	for i := range 3 {
		node := testkit.NewNode(t, "n"+strconv.Itoa(i), args...)
		node.Secure(security)
		testkit.Must(t, node.Up(testkit.Context(t)))
		w.nodes, addresses, args = append(w.nodes, node), append(addresses, node.Address()), append(args[:2:2], "--join", node.Address())
	}
	testkit.AwaitVoters(t, w.nodes, 3)
	token, err := w.nodes[0].ShardToken(testkit.Context(t), "cs-*")
	testkit.Must(t, err)
	hasty := testkit.Node(t, "hasty", "--shard-timeout", "2s")
	w.proxy, w.hastyProxy = testkit.Proxy(t, addresses[0]), testkit.Proxy(t, hasty.Address())
	w.facts = map[string]string{
		"nodes": strings.Join(addresses, " "), "proxy": w.proxy.Address(), "token": token, "admin-token": security.AdminToken,
		"hasty": hasty.Address(), "hasty-proxy": w.hastyProxy.Address(), "vectors": vectorsFile,
	}
	maps.Copy(w.facts, startTLSNodes(t))
	return w
}

func (w *world) run(t *testing.T, runtime string) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	program := exec.CommandContext(ctx, runtime, filepath.Join(testkit.Root(), "bin", "csharp", "Shardwarden.Tests.dll"), *only)
	answers, err := program.StdinPipe()
	testkit.Must(t, err)
	output, err := program.StdoutPipe()
	testkit.Must(t, err)
	program.Stderr = program.Stdout
	testkit.Must(t, program.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if request, ok := strings.CutPrefix(lines.Text(), "rig "); ok {
			verb, argument, _ := strings.Cut(request, " ")
			_, _ = fmt.Fprintln(answers, w.answer(t, verb, argument)) // Wait tells if it has died
		} else {
			t.Log(lines.Text())
		}
	}
	testkit.Must(t, program.Wait())
}

func (w *world) answer(t *testing.T, verb, argument string) string {
	number, _ := strconv.Atoi(argument)
	switch verb {
	case "fact":
		return w.facts[argument]
	case "kill":
		w.nodes[number].Kill()
	case "freeze":
		w.nodes[number].Signal(syscall.SIGSTOP)
	case "drop-replies":
		return strconv.Itoa(w.proxy.DropReplies(number))
	case "refuse":
		w.proxy.Set(rig.Fault{Refuse: true})
		w.hastyProxy.Set(rig.Fault{Refuse: true})
	case "go-shard":
		return startGoShard(t, w.nodes[1], int32(number))
	case "mend":
		w.mend(t)
	default:
		t.Fatalf("the rig cannot %s", verb)
	}
	return ""
}

func (w *world) mend(t *testing.T) {
	w.proxy.DropReplies(0)
	w.proxy.Set(rig.Fault{})
	w.hastyProxy.Set(rig.Fault{})
	for _, node := range w.nodes {
		if node.Signal(syscall.SIGCONT); !node.Running() {
			testkit.Must(t, node.Up(testkit.Context(t)))
		}
	}
	testkit.AwaitVoters(t, w.nodes, 3)
}
