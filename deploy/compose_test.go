package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var composeNodes = []string{"node1", "node2", "node3"}

// loadCompose validates the file as "docker compose" does.
func loadCompose(t *testing.T) *types.Project {
	options, err := cli.NewProjectOptions([]string{"compose.yaml"})
	testkit.Must(t, err)
	project, err := options.LoadProject(t.Context())
	testkit.Must(t, err)
	return project
}

func startCompose(t *testing.T, project *types.Project) *site {
	redis := testkit.Redis(t, project.Services["redis"].Command[1:]...)
	site := &site{t: t, redis: map[string]*rig.Redis{"redis:6379": redis}}
	config, files := initialize(t, project.Services["init"].Command...)
	for _, name := range composeNodes {
		service := project.Services[name]
		container := readImage(t).container(t)
		container.names = []string{name}
		container.args = service.Command
		container.env = append(container.env, service.Environment.ToMapping().Values()...)
		if volumeAt(service, "/secrets") == volumeAt(project.Services["init"], "/secrets") {
			container.config = config
			container.files = files
		}
		if !slices.ContainsFunc(service.Volumes, func(volume types.ServiceVolumeConfig) bool {
			return volume.Target == container.volume && volume.Source == name
		}) {
			t.Fatalf("%s has no volume of its own at %s", name, container.volume)
		}
		site.machines = append(site.machines, container)
	}
	site.start()
	return site
}

func volumeAt(service types.ServiceConfig, target string) (name string) {
	for _, volume := range service.Volumes {
		if volume.Target == target {
			return volume.Source
		}
	}
	return service.Name + " has none" // differs between services, so that two without one do not match
}

// scraperToken runs the service that makes Prometheus's token. It returns the file's path
// in Prometheus's container, and its path on this machine.
func scraperToken(t *testing.T, project *types.Project, site *site) (inside, outside string) {
	maker, prometheus := project.Services["prometheus-token"], project.Services["prometheus"]
	if volumeAt(maker, "/data") != volumeAt(prometheus, "/prometheus") || prometheus.User != readImage(t).last("USER") {
		t.Fatal("Prometheus cannot read the token")
	}
	args := slices.Clone(maker.Command)
	node := site.machines[0]
	for i, arg := range args {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--out":
			inside = "/prometheus/" + strings.TrimPrefix(value, "/data/")
			outside = filepath.Join(t.TempDir(), "token")
			args[i] = flag + "=" + outside
		case "--server":
			args[i] = flag + "=" + site.addresses(value)
		case "--secret-file":
			args[i] = flag + "=" + filepath.Join(node.root, value)
		}
	}
	for range 2 { // it runs at every "up"
		run(t, nil, node.node.Path, args...)
	}
	return inside, outside
}

// mounted returns the file of this folder that a service sees at path.
func mounted(t *testing.T, service types.ServiceConfig, path string) string {
	t.Helper()
	for _, volume := range service.Volumes {
		if rest, inside := strings.CutPrefix(path+"/", volume.Target+"/"); inside && volume.Type == types.VolumeTypeBind {
			return glob(t, filepath.Join(volume.Source, rest))[0]
		}
	}
	t.Fatalf("%s has nothing mounted at %s", service.Name, path)
	return ""
}

func TestComposePublishesOnLoopbackOnly(t *testing.T) {
	taken := map[string]bool{}
	for name, service := range loadCompose(t).Services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" || taken[port.Published] {
				t.Errorf("%s publishes %s:%s", name, port.HostIP, port.Published)
			}
			taken[port.Published] = true
		}
	}
}

func TestComposeFormsACluster(t *testing.T) {
	t.Parallel()
	project := loadCompose(t)
	site := startCompose(t, project)
	for i, container := range site.machines {
		service := project.Services[composeNodes[i]]
		if read(t, filepath.Join(service.Build.Context, service.Build.Dockerfile)) != read(t, "Dockerfile") {
			t.Errorf("%s is built from another Dockerfile", service.Name)
		}
		for _, port := range service.Ports {
			dial(t, site.port(container, strconv.Itoa(int(port.Target))))
		}
		site.command(container, readImage(t).words(t, "HEALTHCHECK")[1:]...)
	}
	// Doctor also looks at the eviction policy, and at the mesh of NATS.
	testkit.Eventually(t, func() error {
		node := site.machines[0].node
		report, err := attempt(t, node.Env, node.Path, "doctor")
		if err != nil {
			return fmt.Errorf("%w: %s", err, report)
		}
		return nil
	})
	site.restart()
}

func TestComposeProvisionsGrafana(t *testing.T) {
	project := loadCompose(t)
	grafana := project.Services["grafana"]
	var provisioning struct {
		Providers   []struct{ Options struct{ Path string } }
		Datasources []struct{ Type, URL string }
	}
	for _, kind := range []string{"dashboards", "datasources"} {
		path := mounted(t, grafana, "/etc/grafana/provisioning/"+kind+"/*.yaml")
		testkit.Must(t, yaml.Unmarshal([]byte(read(t, path)), &provisioning))
	}
	for _, path := range []string{provisioning.Providers[0].Options.Path + "/*.json", *grafana.Environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]} {
		if read(t, mounted(t, grafana, path)) != read(t, dashboardFile) {
			t.Errorf("%s is not the dashboard", path)
		}
	}
	wanted := fmt.Sprintf("http://prometheus:%d", project.Services["prometheus"].Ports[0].Target)
	if source := provisioning.Datasources[0]; source.Type != "prometheus" || source.URL != wanted {
		t.Errorf("the data source is %+v, not %s", source, wanted)
	}
}
