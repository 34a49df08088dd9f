package bus_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A member is a node's embedded server, and its connection to it.
type member struct {
	*bus.Server
	bus   *bus.Bus
	heard <-chan bus.Event
}

func startMember(t *testing.T, routeListen string) member {
	t.Helper()
	server := startServer(t, routeListen)
	b := connect(t, bus.Config{Server: server})
	return member{server, b, listen(t, b)}
}

func mesh(t *testing.T, members ...member) {
	t.Helper()
	for _, one := range members {
		var routes []string
		for _, other := range members {
			if other != one {
				routes = append(routes, other.RouteAddr().String())
			}
		}
		testkit.Must(t, one.Mesh("one", routes))
	}
}

// awaitMesh waits until every member gets every member's events.
func awaitMesh(t *testing.T, members ...member) {
	t.Helper()
	for _, from := range members {
		for _, to := range members {
			event := bus.Event{Kind: bus.Move, Identity: rand.Text()}
			testkit.Eventually(t, func() error {
				for len(to.heard) > 0 {
					if <-to.heard == event {
						return nil
					}
				}
				return errors.Join(from.bus.Publish(event), fmt.Errorf("%v does not hear %v", to.RouteAddr(), from.RouteAddr()))
			})
		}
	}
}

func TestMeshOutlivesRestarts(t *testing.T) {
	t.Parallel()
	address := testkit.Ports(t).Address(0)
	a, b, c := startMember(t, anyPort), startMember(t, anyPort), startMember(t, address)
	mesh(t, a, b)
	awaitMesh(t, a, b)
	mesh(t, a, b, c)
	awaitMesh(t, a, b, c)
	for _, next := range []string{address, anyPort} {
		c.bus.Close()
		c.Close()
		c = startMember(t, next)
		mesh(t, a, b, c)
		awaitMesh(t, a, b, c)
	}
}

// refusals signals each route that a server turns away.
type refusals struct {
	slog.Handler
	seen chan struct{}
}

func (refusals) Enabled(context.Context, slog.Level) bool { return true }

func (r refusals) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(func(attr slog.Attr) bool {
		if strings.Contains(attr.Value.String(), "authentication error") && len(r.seen) < cap(r.seen) {
			r.seen <- struct{}{}
		}
		return true
	})
	return nil
}

func TestRoutesFromOtherClustersAreRefused(t *testing.T) {
	t.Parallel()
	for name, clusterID := range map[string]string{"of another cluster": "two", "without a cluster": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := refusals{slog.DiscardHandler, make(chan struct{}, 100)}
			stranger, err := bus.StartServer(bus.ServerConfig{Listen: anyPort, RouteListen: anyPort, Logger: slog.New(log)})
			testkit.Must(t, err)
			defer stranger.Close()
			if clusterID != "" {
				testkit.Must(t, stranger.Mesh(clusterID, nil))
			}
			b := connect(t, bus.Config{Server: stranger})
			heard := listen(t, b)

			// The stranger has the port of a member that is gone.
			a := startMember(t, anyPort)
			testkit.Must(t, a.Mesh("one", []string{stranger.RouteAddr().String()}))
			for range 2 {
				testkit.Must(t, a.bus.Publish(bus.Event{Kind: bus.Move}))
				receive(t, log.seen)
			}
			if stranger.Peers() != 0 || len(heard) != 0 {
				t.Errorf("the stranger has %d peers, and heard %d events", stranger.Peers(), len(heard))
			}

			late := member{stranger, b, heard}
			mesh(t, a, late)
			awaitMesh(t, a, late)
		})
	}
}
