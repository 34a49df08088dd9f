package rig

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Redis is a redis-server that listens on the first port of its block.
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

// URL returns what --redis takes.
func (r *Redis) URL() string { return "redis://" + r.Address() }

// Close kills the server and frees its ports.
func (r *Redis) Close() {
	r.Kill()
	_ = r.Ports.Close() // a second Close is harmless
}
