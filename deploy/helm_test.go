package deploy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func startRelease(t *testing.T, r *release) *site {
	if r.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		t.Fatal("the second pod would wait for the first to be ready, for ever")
	}
	site := &site{t: t, redis: map[string]*rig.Redis{"redis.games:6379": testkit.Redis(t, "--requirepass", "s3cret")}}
	for ordinal := range int(*r.set.Spec.Replicas) {
		site.machines = append(site.machines, r.pod(t, ordinal))
	}
	site.start()
	return site
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	if output, err := helm(t, "lint", "--strict", chartFolder, "--set", requiredValues); err != nil {
		t.Error(output)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for value, wanted := range map[string]string{
		"redis.secretName=":                                   "the nodes need a Redis",
		"clusterSecret.secretName=":                           "the nodes need a cluster secret",
		"podMonitor.enabled=true,podMonitor.tokenSecretName=": "Prometheus needs a token",
		"image.repository=":                                   "no image is published",
		"image.tag=":                                          "no image is published",
		"replicas=0":                                          "replicas",
		"replicaCount=5":                                      "replicaCount",
		"redis.url=x":                                         "url",
		"storage.size=2":                                      "size",
	} {
		if output, err := helm(t, "template", "eu", chartFolder, "--set", requiredValues, "--set", value); err == nil || !strings.Contains(output, wanted) {
			t.Errorf("%s: want an error with %q, got %v:\n%s", value, wanted, err, output)
		}
	}
}

func TestChartFormsACluster(t *testing.T) {
	t.Parallel()
	r := render(t, "--set", "podMonitor.enabled=true")
	site := startRelease(t, &r)
	container := r.container()
	scrape := r.monitor.Spec.PodMetricsEndpoints[0]
	scraper := httpclient.Credentials{Token: site.token("--role=read")}
	if scrape.Authorization.Credentials.Name != "scraper" {
		t.Errorf("Prometheus sends no token: %+v", scrape)
	}
	for _, pod := range site.machines {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
			_, err := get(t, site.port(pod, r.port(probe.HTTPGet.Port.String())), probe.HTTPGet.Path)
			testkit.Must(t, err)
		}
		_, err := scraper.Do(t.Context(), http.MethodGet, site.port(pod, r.port(scrape.Port)), scrape.Path, nil)
		testkit.Must(t, err)
		for _, service := range r.services {
			for _, port := range service.Spec.Ports {
				dial(t, site.port(pod, r.port(port.TargetPort.String())))
			}
		}
	}
	site.restart()
}

func TestARolloutWaitsAfterEachPod(t *testing.T) {
	t.Parallel()
	r := render(t)
	probe := r.container().ReadinessProbe
	if seconds := (probe.SuccessThreshold - 1) * probe.PeriodSeconds; seconds < 5 {
		t.Errorf("a pod counts as ready %d s after its node is", seconds)
	}
}

// It is not parallel, since it adds to the namespace's Secrets.
func TestChartServesTLS(t *testing.T) {
	cert, key := testkit.SelfSigned(t)
	secrets["warden-tls/tls.crt"], secrets["warden-tls/tls.key"] = read(t, cert), read(t, key)
	r := render(t, "--set", "replicas=1,tls.secretName=warden-tls,podMonitor.enabled=true")
	site := startRelease(t, &r)
	pod := site.machines[0]
	site.command(pod, "list", "--ca", cert, "--token", site.token("--role=read"))
	_, err := get(t, pod.node.Address(), r.container().ReadinessProbe.HTTPGet.Path)
	if scheme := r.monitor.Spec.PodMetricsEndpoints[0].Scheme; err != nil || scheme != "https" {
		t.Errorf("the probe gives %v, and Prometheus uses %q", err, scheme)
	}
}

func TestChartFormsALargerClusterAndShrinks(t *testing.T) {
	t.Parallel()
	r := render(t, "--set", "replicas=5,drainDelaySeconds=0")
	site := startRelease(t, &r)
	last := site.machines[4].node
	testkit.Stop(t, last)
	site.command(site.machines[0], "cluster", "remove", r.set.Name+"-4")
	testkit.AwaitVoters(t, site.nodes(), 4)
	if status := site.command(site.machines[0], "cluster", "status"); strings.Contains(status, r.set.Name+"-4") {
		t.Error(status)
	}
}

func TestGrowingTheChartRestartsNoPod(t *testing.T) {
	t.Parallel()
	if diff := cmp.Diff(render(t).set.Spec.Template, render(t, "--set", "replicas=7").set.Spec.Template); diff != "" {
		t.Error(diff)
	}
}

func TestAStoppingPodIsAliveButUnready(t *testing.T) {
	t.Parallel()
	// Longer than any test, so that the state lasts.
	r := render(t, "--set", "replicas=1,drainDelaySeconds=3600")
	if grace := *r.set.Spec.Template.Spec.TerminationGracePeriodSeconds; grace <= 3600 {
		t.Errorf("the pod is killed after %d s, while it drains", grace)
	}
	node := startRelease(t, &r).machines[0].node
	node.Signal(syscall.SIGTERM)
	testkit.Eventually(t, func() error {
		if _, err := get(t, node.Address(), r.container().ReadinessProbe.HTTPGet.Path); err == nil {
			return errors.New("still ready")
		}
		return nil
	})
	_, err := get(t, node.Address(), r.container().LivenessProbe.HTTPGet.Path)
	testkit.Must(t, err)
}

func TestChartSelectsItsOwnPods(t *testing.T) {
	t.Parallel()
	r := render(t, "--set", "podMonitor.enabled=true")
	for i, selector := range []map[string]string{
		r.set.Spec.Selector.MatchLabels, r.services[0].Spec.Selector, r.services[1].Spec.Selector, r.budget.Spec.Selector.MatchLabels,
		r.policy.Spec.PodSelector.MatchLabels, r.policy.Spec.Ingress[0].From[0].PodSelector.MatchLabels, r.monitor.Spec.Selector.MatchLabels,
	} {
		if !r.selects(selector) || selector["app.kubernetes.io/instance"] != "eu" {
			t.Errorf("selector %d is %v", i, selector)
		}
	}
	if security := r.set.Spec.Template.Spec.SecurityContext; fmt.Sprint(*security.RunAsUser, ":", *security.FSGroup) != readImage(t).last("USER") {
		t.Errorf("the pod's user is not the image's: %v", security)
	}
}

func TestNetworkPolicyNeverAllowsEveryone(t *testing.T) {
	t.Parallel()
	var open []string
	for _, port := range render(t).policy.Spec.Ingress[1].Ports {
		open = append(open, port.Port.String())
	}
	if !slices.Equal(open, []string{"http", "grpc", "nats"}) {
		t.Errorf("clients reach %v", open)
	}
	if rules := render(t, "--set-json", "networkPolicy.clients=[]").policy.Spec.Ingress; len(rules) != 1 || len(rules[0].From) == 0 {
		t.Errorf("without clients the rules are %v", rules)
	}
}

func TestChartPassesOptionalValuesOn(t *testing.T) {
	t.Parallel()
	r := render(t, "--values", "testdata/optional-values.yaml")
	pod := r.set.Spec.Template.Spec
	container := r.container()
	got := []string{
		pod.ImagePullSecrets[0].Name, *r.set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName, r.monitor.Metadata.Labels["release"],
		container.Args[len(container.Args)-1], container.Env[2].Value, pod.Volumes[2].ConfigMap.Name, container.VolumeMounts[3].MountPath,
		r.set.Spec.Template.Annotations["team"], pod.NodeSelector["pool"], pod.Tolerations[0].Key,
		pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey, r.policy.Name,
	}
	wanted := []string{"pull", "fast", "monitoring", "--on-store-failure=allow", "debug", "redis-ca", "/etc/ca", "ops", "games", "dedicated", "zone", ""}
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Error(diff)
	}
}
