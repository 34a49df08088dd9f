// Package timeline draws a chaos run as one HTML page with no outside assets.
package timeline

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
)

//go:embed timeline.html
var source string

var page = template.Must(template.New("").Parse(source))

const (
	pixelsPerSecond = 40
	bucket          = 250 * time.Millisecond
	chartHeight     = 100
	rowHeight       = 20
	// The latency chart is logarithmic, over these powers of ten of a millisecond.
	lowestPower  = -1
	highestPower = 4
)

type bar struct {
	X, Y, Width         float64
	Class, Label, Title string
}

type line struct{ Class, Points string }

type chart struct {
	Title, Scale string
	Lines        []line
}

type view struct {
	Seed     uint64
	Passed   bool
	Problem  string
	Width    float64
	Ticks    []bar
	Faults   []bar
	Leaders  []bar
	Charts   []chart
	Findings []history.Finding
}

func x(at time.Duration) float64 {
	return math.Round(at.Seconds()*pixelsPerSecond*10) / 10
}

func barOver(span history.Span, class, label, detail string) bar {
	return bar{X: x(span.Start), Width: max(x(span.End-span.Start), 1), Class: class, Label: label, Title: fmt.Sprintf("%s, %v %s", label, span, detail)}
}

// faultBars puts a fault in the second row if the first is taken.
func faultBars(faults []history.Fault) (bars []bar) {
	var firstRowFree time.Duration
	for _, fault := range slices.SortedFunc(slices.Values(faults), func(a, b history.Fault) int { return cmp.Compare(a.Start, b.Start) }) {
		class := "raft"
		if fault.StoreDown || fault.AllDown {
			class = "outage"
		}
		next := barOver(fault.Span, class, fault.Kind, fault.Detail)
		if fault.Start < firstRowFree {
			next.Y = rowHeight
		} else {
			firstRowFree = fault.End
		}
		bars = append(bars, next)
	}
	return bars
}

// Write draws h. problem is why the run was cut short, if it was.
func Write(out io.Writer, seed uint64, h *history.History, findings []history.Finding, problem error) error {
	v := view{Seed: seed, Findings: findings, Passed: problem == nil}
	if problem != nil {
		v.Problem = problem.Error()
	}
	for _, finding := range findings {
		v.Passed = v.Passed && finding.Violations == 0
	}
	var end time.Duration
	for _, check := range h.Checks {
		end = max(end, check.End)
	}
	v.Width = x(end + 3*time.Second)
	for at := time.Duration(0); at <= end; at += 5 * time.Second {
		v.Ticks = append(v.Ticks, bar{X: x(at), Label: at.String()})
	}
	v.Faults = faultBars(h.Faults)
	for _, leader := range h.Leaders {
		v.Leaders = append(v.Leaders, barOver(leader.Span, leader.Node, leader.Node, ""))
	}
	v.Charts = charts(h, int(end/bucket)+1)
	return page.Execute(out, v)
}

func charts(h *history.History, buckets int) []chart {
	answered := make([]float64, buckets)
	failed := make([]float64, buckets)
	registered := make([]float64, buckets)
	latencies := make([][]time.Duration, buckets)
	perSecond := 1 / bucket.Seconds()
	for _, check := range h.Checks {
		if i := check.End / bucket; check.Accepted || check.Limited {
			answered[i] += perSecond
			latencies[i] = append(latencies[i], check.End-check.Start)
		} else {
			failed[i] += perSecond
		}
	}
	for _, registration := range h.Registrations {
		if i := int(registration.End / bucket); registration.Outcome != history.Unknown && i < buckets {
			registered[i] += perSecond
		}
	}
	median := make([]float64, buckets)
	worst := make([]float64, buckets)
	for i, times := range latencies {
		slices.Sort(times)
		if len(times) > 0 {
			median[i] = logScale(times[len(times)/2])
			worst[i] = logScale(times[len(times)-1])
		}
	}
	checksTop := max(slices.Max(answered), slices.Max(failed), 1)
	registeredTop := max(slices.Max(registered), 1)
	return []chart{
		{"Checks a second", fmt.Sprintf("0 to %.0f; failures in red", checksTop), []line{plot("good", answered, checksTop), plot("bad", failed, checksTop)}},
		{"Check latency", "median and worst; 0.1 ms to 10 s, logarithmic", []line{plot("good", median, 1), plot("slow", worst, 1)}},
		{"Registrations a second", fmt.Sprintf("0 to %.0f", registeredTop), []line{plot("good", registered, registeredTop)}},
	}
}

func logScale(latency time.Duration) float64 {
	return min(max((math.Log10(latency.Seconds()*1000)-lowestPower)/(highestPower-lowestPower), 0), 1)
}

func plot(class string, values []float64, top float64) line {
	var points strings.Builder
	for i, value := range values {
		fmt.Fprintf(&points, "%v,%.1f ", x(time.Duration(i)*bucket+bucket/2), chartHeight*(1-value/top))
	}
	return line{class, points.String()}
}
