package metrics

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// scrape returns the value of each series that starts with prefix, under the rest
// of its name.
func scrape(t *testing.T, m *Metrics, prefix string) map[string]float64 {
	t.Helper()
	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	series := map[string]float64{}
	for line := range strings.Lines(reply.Body.String()) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			cut := strings.LastIndex(rest, " ")
			value, err := strconv.ParseFloat(strings.TrimSpace(rest[cut:]), 64)
			if err != nil {
				t.Fatal(err)
			}
			series[rest[:cut]] = value
		}
	}
	return series
}

func TestScrape(t *testing.T) {
	m, other := New("v1.2.3"), New("v1.2.3")
	other.Verdicts(nil, "unregistered", 1)
	m.Verdicts(nil, "unregistered", 1)
	m.Verdicts(nil, "unregistered", 1)
	m.Verdicts(&registry.Definition{Module: "Мод", Name: `"Open"`}, "accepted", 1)
	m.Batch(3, time.Second)
	m.Flag("up", "Up.", func() bool { return true })
	m.Flag("down", "Down.", func() bool { return false })

	got := scrape(t, m, "shardwarden_")
	for name, want := range map[string]float64{
		`build_info{version="v1.2.3"}`:                         1,
		`verdicts_total{reason="unregistered",rpc="unknown"}`:  2,
		`verdicts_total{reason="accepted",rpc="Мод.\"Open\""}`: 1,
		`store_errors_total{operation="check"}`:                0,
		`store_batch_size_sum`:                                 3,
		`store_duration_seconds_sum`:                           1,
		`up`:                                                   1,
		`down`:                                                 0,
	} {
		if value, exists := got[name]; !exists || value != want {
			t.Errorf("%s is %v (exists: %v), want %v", name, value, exists, want)
		}
	}
}

func TestVerdictSeriesAreBoundedAndLoseNoCount(t *testing.T) {
	const workers, each = 8, 500
	m, first := New("v1"), &registry.Definition{Module: "M", Name: "First"}
	m.Verdicts(first, "accepted", 1)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := range each {
				m.Verdicts(&registry.Definition{Module: strconv.Itoa(worker), Name: strconv.Itoa(i)}, "too_far", 1)
			}
		})
	}
	group.Wait()
	m.Verdicts(first, "accepted", 1)
	m.Verdicts(nil, "unregistered", 1)

	got := scrape(t, m, "shardwarden_verdicts_total")
	if len(got) != maxNamedSeries+2 {
		t.Errorf("%d series, want %d named ones, other and unknown", len(got), maxNamedSeries)
	}
	for labels, want := range map[string]float64{
		`{reason="accepted",rpc="M.First"}`:     2,
		`{reason="too_far",rpc="other"}`:        workers*each - (maxNamedSeries - 1),
		`{reason="unregistered",rpc="unknown"}`: 1,
	} {
		if got[labels] != want {
			t.Errorf("%s is %v, want %v", labels, got[labels], want)
		}
	}
}
