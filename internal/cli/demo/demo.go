// Package demo starts three real nodes in this process, and simulates shards that use
// them through the real client. [Run] plays a short script of scenes, and checks every
// answer. [Watch] keeps a game going, so that the console has something to show.
//
// One goroutine plays all the shards, as a game loop would. It is the caller's, so the
// callbacks of Run and Watch need no lock.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
)

const (
	timeLimit  = time.Minute
	firstScene = "Three nodes form a cluster"
)

// Line is one thing that happened.
type Line struct {
	Scene string `json:"scene"`
	Actor string `json:"actor"`
	Did   string `json:"did"`
	// Got is what really came back.
	Got string `json:"got"`
	// Wanted is set only if Got is wrong.
	Wanted string `json:"wanted,omitempty"`
}

// ErrWrong says that some line was not as it should be.
var ErrWrong = errors.New("the cluster gave a wrong answer; see the lines marked WRONG")

// A runner holds the cluster and the shards, and reports what they do.
type runner struct {
	nodes []*node.Node // those that are still running
	// redis is nil if the store is in memory, or is the user's.
	redis *ownRedis
	// The store decides the intervals of these two shards. The arena's shards decide locally.
	eu, us shard
	alice  client.Stay
	arena  arena

	scene string
	show  func(Line)
	wrong bool
}

type shard struct {
	*client.Client
	name string
}

// Run calls show with each line as it happens. With no redisURL it starts a redis-server,
// or if it cannot, uses memory. It leaves nothing behind, on disk or in Redis.
func Run(ctx context.Context, redisURL string, show func(Line)) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	return withTempStorage(ctx, redisURL, func(dir string, config node.Config) error {
		s := &runner{show: show}
		defer s.close()
		if redisURL == "" {
			s.preferRedis(ctx, dir, &config)
		}
		if err := s.start(ctx, dir, config); err != nil {
			return err
		}
		return s.play(ctx)
	})
}

// preferRedis replaces the store in memory by a redis-server of the demo's own, if it can.
func (s *runner) preferRedis(ctx context.Context, dir string, config *node.Config) {
	s.scene = firstScene
	var err error
	s.redis, err = startOwnRedis(ctx, dir)
	if err != nil {
		s.note("demo", "keeps the store in memory", err.Error())
		return
	}
	s.note("demo", "starts a redis-server", fmt.Sprintf("ready at 127.0.0.1:%d", s.redis.port))
	config.Redis.URL = s.redis.url()
	config.SharedStore = nil
	config.SharedHistory = nil
	config.SharedInboxes = nil
}

// withTempStorage calls use with a folder and a store for nodes, and removes both afterwards.
func withTempStorage(ctx context.Context, redisURL string, use func(dir string, config node.Config) error) (err error) {
	dir, err := os.MkdirTemp("", "shardwarden-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	config := node.Config{Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	if redisURL == "" {
		config.SharedStore = connstate.NewMemory(connstate.Config{})
		config.SharedHistory = history.NewMemory(history.Config{})
		config.SharedInboxes = inbox.NewMemory(inbox.Config{})
	} else {
		config.Redis.URL = redisURL
		config.Store.Prefix = "shardwarden-demo-" + rand.Text()
		config.Redis.Prefix = config.Store.Prefix
		redis, openErr := redisconn.Open(ctx, config.Redis)
		if openErr != nil {
			return openErr
		}
		defer func() {
			err = errors.Join(err, redisconn.DeletePrefix(context.WithoutCancel(ctx), redis, config.Store.Prefix), redis.Close())
		}()
	}
	return use(dir, config)
}

func (s *runner) startNodes(ctx context.Context, dir string, config node.Config) error {
	s.scene = firstScene
	for _, id := range []string{"n1", "n2", "n3"} {
		config.ID = id
		config.DataDir = filepath.Join(dir, id)
		started, err := node.Start(ctx, config)
		if err != nil {
			return fmt.Errorf("node %s: %w", id, err)
		}
		did := "joins"
		if config.Join == nil {
			did = "founds the cluster"
		}
		s.note(id, did, "ready at "+started.Address())
		s.nodes = append(s.nodes, started)
		config.Join = []string{started.Address()}
	}
	return nil
}

func (s *runner) addresses() []string {
	var addresses []string
	for _, running := range s.nodes {
		addresses = append(addresses, running.Address())
	}
	return addresses
}

func (s *runner) start(ctx context.Context, dir string, config node.Config) error {
	if err := s.startNodes(ctx, dir, config); err != nil {
		return err
	}
	s.eu.name = "eu-1"
	s.us.name = "us-1"
	for i, shard := range []*shard{&s.eu, &s.us} {
		var err error
		shard.Client, err = client.New(ctx, client.Config{Servers: []string{s.nodes[i].Address()}, Shard: shard.name, Logger: config.Logger})
		if err != nil {
			return fmt.Errorf("shard %s: %w", shard.name, err)
		}
	}
	return nil
}

func (s *runner) close() {
	for _, shard := range []shard{s.eu, s.us, s.arena.home, s.arena.away} {
		if shard.Client != nil {
			shard.Close()
		}
	}
	for _, running := range s.nodes {
		running.Kill()
	}
	if s.redis != nil {
		s.redis.kill()
	}
}

func (s *runner) note(actor, did, got string) {
	s.expect(actor, did, got, true, "")
}

func (s *runner) expect(actor, did, got string, right bool, wanted string) {
	line := Line{Scene: s.scene, Actor: actor, Did: did, Got: got}
	if !right {
		line.Wanted = wanted
		s.wrong = true
	}
	s.show(line)
}
