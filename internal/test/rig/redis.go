package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Redis is a redis-server that listens on the first of its Ports.
type Redis struct {
	Process
	Ports Ports
	// Dir holds its data.
	Dir string
}

// RedisServer returns the path of the program that $REDIS_SERVER names, or else
// of redis-server.
func RedisServer() (string, error) {
	return exec.LookPath(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"))
}

// NewRedis prepares a server that keeps its files in dir, and saves no data
// unless args say so.
func NewRedis(dir string, args ...string) (*Redis, error) {
	path, err := RedisServer()
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	ports, err := ReservePorts()
	if err != nil {
		return nil, err
	}
	args = append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(ports.Base), "--dir", dir, "--save", ""}, args...)
	return &Redis{Process{Path: path, Args: args, LogPath: filepath.Join(dir, "redis.log")}, ports, dir}, nil
}

// Up starts the server, and waits until it takes connections.
func (r *Redis) Up(ctx context.Context) error {
	if err := r.Start(); err != nil {
		return err
	}
	return r.Await(ctx, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Address returns host:port.
func (r *Redis) Address() string { return r.Ports.Address(0) }

// URL returns the value for a node's --redis flag.
func (r *Redis) URL() string { return "redis://" + r.Address() }

// Do sends one command on a new connection, without a password.
func (r *Redis) Do(ctx context.Context, command ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{
		Addr: r.Address(), Protocol: 2, DisableIdentity: true, MaxRetries: -1, ReadTimeout: -1, ContextTimeoutEnabled: true,
	})
	defer func() { _ = client.Close() }() // the reply has been read
	return client.Do(ctx, command...)
}

// AwaitReply repeats a command until the text of its reply contains wanted.
func (r *Redis) AwaitReply(ctx context.Context, wanted string, command ...any) error {
	return r.Await(ctx, func() error {
		reply, err := r.Do(ctx, command...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), wanted) {
			err = fmt.Errorf("%v at %s answers %v, without %q", command, r.Address(), reply, wanted)
		}
		return err
	})
}

// Close kills the server and frees its ports.
func (r *Redis) Close() {
	r.Kill()
	_ = r.Ports.Close() // a second Close is harmless
}
