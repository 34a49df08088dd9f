package main

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/redisconn"
	"github.com/shardwarden/shardwarden/internal/testkit"
	"github.com/shardwarden/shardwarden/internal/testkit/testnode"
)

// startWorld gives each shard a node of its own.
func startWorld(t *testing.T) (doors map[string]string) {
	redis := redisconn.Config{URL: testkit.Redis(t).URL()}
	first := testnode.Start(t, node.Config{Redis: redis})
	nodes := map[string]*node.Node{"north": first, "south": testnode.Start(t, node.Config{ID: "n2", Redis: redis, Join: []string{first.Address()}})}
	doors, listeners := map[string]string{}, map[string]net.Listener{}
	for name := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		doors[name], listeners[name] = listener.Addr().String(), listener
	}
	for name, near := range nodes {
		config := client.Config{GRPCServers: []string{testnode.GRPCAddress(t, near.Address())}, Shard: name, Logger: slog.New(slog.DiscardHandler)}
		ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
		ended := make(chan error)
		go func() { ended <- play(ctx, config, listeners[name], doors) }()
		t.Cleanup(func() {
			stop()
			testkit.Must(t, <-ended)
		})
	}
	return doors
}

type person struct {
	t     *testing.T
	conn  net.Conn
	lines *bufio.Scanner
}

func login(t *testing.T, address, name, welcome string) *person {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	deadline, _ := testkit.Context(t).Deadline()
	testkit.Must(t, conn.SetDeadline(deadline))
	p := &person{t, conn, bufio.NewScanner(conn)}
	p.sees("who are you?")
	p.types(name, welcome)
	return p
}

func (p *person) types(line, answer string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.conn, line)
	testkit.Must(p.t, err)
	p.sees(answer)
}

func (p *person) sees(want string) {
	p.t.Helper()
	if p.lines.Scan(); p.lines.Text() != want {
		p.t.Fatalf("saw %q (%v), want %q", p.lines.Text(), p.lines.Err(), want)
	}
}

func TestChatInviteAndHandOff(t *testing.T) {
	doors := startWorld(t)
	ann := login(t, doors["north"], "ann", "welcome to the north, ann (new)")
	bob := login(t, doors["south"], "bob", "welcome to the south, bob (new)")
	cy := login(t, doors["north"], "cy", "welcome to the north, cy (new)")

	ann.types("say anyone there?", "ok")
	bob.sees("[north] ann: anyone there?")
	cy.sees("[north] ann: anyone there?")

	ann.types("invite bob", "ok")
	bob.sees("ann invites you to the north")
	bob.types("invite ann", "ok")
	ann.sees("bob invites you to the south")
	bob.types("invite cy", "ok")
	cy.sees("bob invites you to the south")

	// An invite waits for a player who is on the way, and a limit follows him.
	bob.types("go north", "the north is at "+doors["north"])
	cy.types("invite bob", "ok")
	bob = login(t, doors["north"], "bob", "welcome to the north, bob (moved)")
	bob.sees("cy invites you to the north")
	bob.types("invite ann", "refused: rate_limited")

	login(t, doors["south"], "cy", "welcome to the south, cy (moved)")
	cy.sees("you have logged in to the south")
}
