package deploy

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const unitFile = "systemd/shardwarden.service"

func unitSetting(t *testing.T, name string) string {
	match := regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(read(t, unitFile))
	if match == nil {
		t.Fatalf("the unit has no %s", name)
	}
	return match[1]
}

func host(t *testing.T, config string) *machine {
	return &machine{
		args: strings.Fields(unitSetting(t, "ExecStart"))[1:], config: config, volume: "/var/lib/" + unitSetting(t, "StateDirectory"),
		files: map[string]string{"/etc/shardwarden/cluster.secret": secrets["cluster/secret"]},
	}
}

func TestUnitPassesSystemdAnalyze(t *testing.T) {
	t.Parallel()
	// systemd-analyze checks that the program exists.
	installed := strings.Fields(unitSetting(t, "ExecStart"))[0]
	unit := filepath.Join(t.TempDir(), "shardwarden.service")
	write(t, unit, strings.Replace(read(t, unitFile), installed, testkit.Binary(t), 1))
	// A mistyped setting only gives a warning, so look at the output. Warnings about this
	// machine's other units do not count.
	if output := run(t, nil, tool(t, "systemd-analyze"), "verify", unit); strings.Contains(output, "shardwarden") {
		t.Error(output)
	}
	// The threshold is in tenths: an exposure of 2.0 out of 10.
	run(t, nil, tool(t, "systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
}

func TestUnitRunsALoneNode(t *testing.T) {
	t.Parallel()
	site := &site{t: t, machines: []*machine{host(t, read(t, "systemd/lone.yaml"))}}
	site.start()
	site.restart()
}

func TestUnitFormsACluster(t *testing.T) {
	t.Parallel()
	site := &site{t: t, redis: map[string]*rig.Redis{"redis.example.net:6379": testkit.Redis(t)}}
	for i := 1; i <= 3; i++ {
		name := fmt.Sprint("node", i)
		machine := host(t, strings.NewReplacer("id: node1", "id: "+name, "advertise: node1", "advertise: "+name).Replace(read(t, "systemd/cluster.yaml")))
		machine.names = []string{name + ".example.net"}
		site.machines = append(site.machines, machine)
	}
	site.start()

	// With Restart=on-failure, a removed node must exit with 0, or systemd would start it again.
	site.command(site.machines[0], "cluster", "remove", "node3")
	testkit.AwaitExit(t, site.machines[2].node, 0)
}

// SIGQUIT takes the Go runtime down the same way as a panic.
func TestUnitRestartsANodeThatCrashes(t *testing.T) {
	t.Parallel()
	testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})) // the node inherits it
	// A node of testkit would fail the test by crashing.
	node, err := rig.NewNode(testkit.Binary(t), t.TempDir(), "n1")
	testkit.Must(t, err)
	t.Cleanup(node.Close)
	node.Env = append(node.Env, unitSetting(t, "Environment"))
	testkit.Must(t, node.Start())
	testkit.Eventually(t, func() error {
		_, err := get(t, node.Address(), "/readyz")
		return err
	})
	node.Signal(syscall.SIGQUIT)
	const killedByASignal = -1
	testkit.AwaitExit(t, node, killedByASignal)
}

func TestUnitDoesNotRestartAfterAWrongSetting(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "shardwarden.yaml")
	write(t, config, read(t, "systemd/lone.yaml")+"reddis: none\n")
	node := testkit.NewNode(t, "n1", "--config", config)
	testkit.Must(t, node.Start())
	code, err := node.Wait(testkit.Context(t))
	if err != nil || fmt.Sprint(code) != unitSetting(t, "RestartPreventExitStatus") || !strings.Contains(node.Log(), "reddis") {
		t.Errorf("exit code %d, %v", code, err)
	}
}
