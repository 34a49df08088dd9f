package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const (
	alertsFile    = "prometheus/alerts.yml"
	dashboardFile = "grafana/dashboards/shardwarden.json"
)

// A query is a PromQL expression. Its owner is an alert, a panel or a variable, and text is
// the legend or the annotations, which may refer to its labels.
type query struct{ owner, expr, text string }

func alertQueries(t *testing.T) (queries []query) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary, Description string }
			}
		}
	}
	testkit.Must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, query{rule.Alert, rule.Expr, rule.Annotations.Summary + rule.Annotations.Description})
		}
	}
	return queries
}

// dashboardQueries fills in the variables as Grafana would.
func dashboardQueries(t *testing.T) (queries []query) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query, AllValue string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	values := []string{"$__rate_interval", "1m", "$job", "shardwarden"}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		values = append(values, "$"+variable.Name, variable.AllValue)
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, query{owner: variable.Name, expr: fmt.Sprintf("count by (%s) (%s)", match[2], match[1])})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{panel.Title, target.Expr, target.LegendFormat})
		}
	}
	for i := range queries {
		queries[i].expr = strings.NewReplacer(values...).Replace(queries[i].expr)
	}
	return queries
}

func TestPromtoolAcceptsConfigAndRules(t *testing.T) {
	t.Parallel()
	run(t, nil, tool(t, "promtool"), "check", "config", "--lint-fatal", "--syntax-only", "prometheus/prometheus.yml")
	run(t, nil, tool(t, "promtool"), "check", "rules", "--lint-fatal", alertsFile)
}

func TestEveryAlertHasAFiringAndAQuietCase(t *testing.T) {
	t.Parallel()
	files := glob(t, "prometheus/tests/*.yml")
	run(t, nil, tool(t, "promtool"), append([]string{"test", "rules"}, files...)...)

	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, path := range files {
		var file struct {
			Tests []struct {
				Cases []struct {
					Alertname string
					Expected  []any `yaml:"exp_alerts"`
				} `yaml:"alert_rule_test"`
			}
		}
		testkit.Must(t, yaml.Unmarshal([]byte(read(t, path)), &file))
		for _, test := range file.Tests {
			for _, c := range test.Cases {
				fires[c.Alertname] = fires[c.Alertname] || len(c.Expected) > 0
				quiet[c.Alertname] = quiet[c.Alertname] || len(c.Expected) == 0
			}
		}
	}
	for _, alert := range alertQueries(t) {
		if !fires[alert.owner] || !quiet[alert.owner] {
			t.Errorf("%s needs a case in which it fires, and one in which it does not", alert.owner)
		}
		if !strings.Contains(read(t, docsFile), "| `"+alert.owner+"` |") {
			t.Errorf("%s is not in %s", alert.owner, docsFile)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, q := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, q.expr)
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	write(t, path, rules)
	run(t, nil, tool(t, "promtool"), "check", "rules", path)
}

// startPrometheus runs Compose's configuration, with more frequent scrapes.
func startPrometheus(t *testing.T, project *types.Project, site *site) (address string) {
	dir := t.TempDir()
	configFile := mounted(t, project.Services["prometheus"], "/etc/prometheus/prometheus.yml")
	inside, outside := scraperToken(t, project, site)
	config := regexp.MustCompile(`targets: .*`).ReplaceAllStringFunc(read(t, configFile), func(line string) string {
		var static struct{ Targets []string }
		testkit.Must(t, yaml.Unmarshal([]byte(line), &static))
		return `targets: ["` + strings.ReplaceAll(site.addresses(strings.Join(static.Targets, ",")), ",", `", "`) + `"]`
	})
	write(t, filepath.Join(dir, "prometheus.yml"), strings.NewReplacer("15s", "1s", inside, outside).Replace(config))
	write(t, filepath.Join(dir, filepath.Base(alertsFile)), read(t, alertsFile))

	ports := testkit.Ports(t)
	server := &rig.Process{Path: tool(t, "prometheus"), LogPath: filepath.Join(dir, "log"), Args: []string{
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", ports.Address(0),
	}}
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Log(server.Log())
		}
	})
	testkit.Must(t, server.Start())
	return ports.Address(0)
}

// awaitSeries waits until q gives at least one series if some is true, and otherwise none.
func awaitSeries(t *testing.T, prometheus string, q query, some bool) {
	t.Helper()
	testkit.Eventually(t, func() error {
		body, err := get(t, prometheus, "/api/v1/query?query="+url.QueryEscape(q.expr))
		var reply struct{ Data struct{ Result []any } }
		if err == nil {
			err = json.Unmarshal([]byte(body), &reply)
		}
		if err != nil || some != (len(reply.Data.Result) > 0) {
			return fmt.Errorf("%s: %s gives %s %v", q.owner, q.expr, body, err) //nolint:errorlint // err may be nil
		}
		return nil
	})
}

func TestPrometheusWatchesTheComposeCluster(t *testing.T) {
	t.Parallel()
	project := loadCompose(t)
	site := startCompose(t, project)
	prometheus := startPrometheus(t, project, site)
	makeTraffic(t, site.machines[0].node)

	awaitSeries(t, prometheus, query{expr: "sum(shardwarden_ready) == 3"}, true)
	for _, q := range dashboardQueries(t) {
		awaitSeries(t, prometheus, q, true)
	}
	// No alert may fire, except the one on latency, which depends on this machine. The offsets
	// are shortened, because the cluster has only run for seconds.
	for _, q := range alertQueries(t) {
		q.expr = regexp.MustCompile(`offset \w+`).ReplaceAllString(q.expr, "offset 1s")
		if q.owner != "ShardwardenSlowChecks" {
			awaitSeries(t, prometheus, q, false)
		}
	}

	site.machines[2].node.Kill()
	site.redis["redis:6379"].Kill()
	for _, q := range alertQueries(t) {
		switch q.owner {
		case "ShardwardenNodeDown", "ShardwardenQuorumAtRisk", "ShardwardenStoreDown":
			awaitSeries(t, prometheus, q, true)
		}
	}
}
