package deploy

import (
	"path"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const (
	chartFolder    = "helm/shardwarden"
	requiredValues = "image.repository=registry.example.net/shardwarden,image.tag=v1,redis.secretName=player-state," +
		"clusterSecret.secretName=cluster,podMonitor.tokenSecretName=scraper"
	namespace = "games"
)

// secrets are the namespace's Secrets, by name and key.
var secrets = map[string]string{"player-state/url": "redis://:s3cret@redis.games:6379", "cluster/secret": secret.New()}

// A release is a rendered chart, in the types of Kubernetes itself.
type release struct {
	set      appsv1.StatefulSet
	services []corev1.Service
	budget   policyv1.PodDisruptionBudget
	policy   networkingv1.NetworkPolicy
	monitor  struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct {
				Port, Path, Scheme string
				Authorization      struct{ Credentials corev1.SecretKeySelector }
				TLSConfig          map[string]any
			}
		}
	}
}

// helm runs with an empty kubeconfig, so that it cannot reach any cluster of this machine's user.
func helm(t *testing.T, args ...string) (string, error) {
	return attempt(t, []string{"KUBECONFIG=" + path.Join(t.TempDir(), "none")}, tool(t, "helm"), args...)
}

// render runs "helm template", and fails the test on any field that Kubernetes does not know.
func render(t *testing.T, flags ...string) (r release) {
	t.Helper()
	output, err := helm(t, append([]string{"template", "eu", chartFolder, "--namespace", namespace, "--set", requiredValues}, flags...)...)
	if err != nil {
		t.Fatal(err, output)
	}
	for document := range strings.SplitSeq(output, "\n---\n") {
		var header metav1.TypeMeta
		testkit.Must(t, yaml.Unmarshal([]byte(document), &header))
		var service corev1.Service
		object := map[string]any{
			"apps/v1 StatefulSet": &r.set, "v1 Service": &service, "policy/v1 PodDisruptionBudget": &r.budget,
			"networking.k8s.io/v1 NetworkPolicy": &r.policy, "monitoring.coreos.com/v1 PodMonitor": &r.monitor,
		}[header.APIVersion+" "+header.Kind]
		if object == nil {
			t.Fatalf("unknown kind:\n%s", document)
		}
		testkit.Must(t, yaml.UnmarshalStrict([]byte(document), object))
		if header.Kind == "Service" {
			r.services = append(r.services, service)
		}
	}
	return r
}

func (r *release) container() *corev1.Container { return &r.set.Spec.Template.Spec.Containers[0] }

func (r *release) selects(selector map[string]string) bool {
	for label, value := range selector {
		if r.set.Spec.Template.Labels[label] != value {
			return false
		}
	}
	return len(selector) > 0
}

// port returns the number of a named port, or "".
func (r *release) port(name string) string {
	for _, port := range r.container().Ports {
		if port.Name == name {
			return strconv.Itoa(int(port.ContainerPort))
		}
	}
	return ""
}

// pod does what Kubernetes would do to start the pod with that ordinal.
func (r *release) pod(t *testing.T, ordinal int) *machine {
	name := r.set.Name + "-" + strconv.Itoa(ordinal)
	pod := readImage(t).container(t)
	for _, service := range r.services {
		// Only a headless service like this gives a pod a DNS name before it is ready.
		if spec := service.Spec; service.Name == r.set.Spec.ServiceName && spec.ClusterIP == corev1.ClusterIPNone &&
			spec.PublishNotReadyAddresses && r.selects(spec.Selector) {
			domain := service.Name + "." + namespace + ".svc.cluster.local"
			pod.names = []string{domain, name + "." + domain}
		}
	}
	var references []string
	for _, variable := range r.container().Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef.FieldPath == "metadata.name" {
			variable.Value = name
		}
		pod.env = append(pod.env, variable.Name+"="+variable.Value)
		references = append(references, "$("+variable.Name+")", variable.Value)
	}
	pod.args = nil
	for _, arg := range r.container().Args {
		pod.args = append(pod.args, strings.NewReplacer(references...).Replace(arg))
	}
	pod.volume = ""
	pod.files = map[string]string{}
	for _, mount := range r.container().VolumeMounts {
		if mount.Name == r.set.Spec.VolumeClaimTemplates[0].Name {
			pod.volume = mount.MountPath
		}
		for _, volume := range r.set.Spec.Template.Spec.Volumes {
			if volume.Name == mount.Name && volume.Secret != nil {
				for _, item := range volume.Secret.Items {
					pod.files[path.Join(mount.MountPath, item.Path)] = secrets[volume.Secret.SecretName+"/"+item.Key]
				}
			}
		}
	}
	return pod
}
