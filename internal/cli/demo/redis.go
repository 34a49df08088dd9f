package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/redisconn"
)

const redisStartTimeout = 10 * time.Second

// An ownRedis is a redis-server that the demo has started, and so may kill.
type ownRedis struct {
	port     int
	password string
	dir      string

	process *exec.Cmd
	exited  chan struct{}
}

// startOwnRedis fails if there is no redis-server on the PATH or in $REDIS_SERVER, or if it
// does not start.
func startOwnRedis(ctx context.Context, dir string) (*ownRedis, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &ownRedis{port: listener.Addr().(*net.TCPAddr).Port, password: rand.Text(), dir: dir}
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *ownRedis) url() string {
	return fmt.Sprintf("redis://:%s@127.0.0.1:%d", r.password, r.port)
}

// start returns once the server answers. It saves nothing, so it always starts empty.
func (r *ownRedis) start(ctx context.Context) error {
	// The settings go through stdin, where other users cannot read the password.
	program := cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server")
	process := exec.Command(program, "-") //nolint:noctx,gosec // it runs until kill, and the user names it
	process.Stdin = strings.NewReader(fmt.Sprintf("bind 127.0.0.1\nport %d\nrequirepass %s\nsave \"\"\n", r.port, r.password))
	process.Dir = r.dir
	dieWithParent(process)
	if err := process.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	r.process = process
	r.exited = exited
	go func() {
		_ = process.Wait() // an early exit is reported by awaitAnswer
		close(exited)
	}()
	err := r.awaitAnswer(ctx)
	if err != nil {
		r.kill()
	}
	return err
}

func (r *ownRedis) awaitAnswer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, redisStartTimeout)
	defer cancel()
	for {
		select {
		case <-r.exited:
			return errors.New("redis-server ended at its start")
		case <-ctx.Done():
			return fmt.Errorf("redis-server does not answer: %w", ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
		client, err := redisconn.Open(ctx, redisconn.Config{URL: r.url()})
		if err == nil {
			return client.Close()
		}
	}
}

func (r *ownRedis) kill() {
	_ = r.process.Process.Kill() // it may have ended already
	<-r.exited
}
