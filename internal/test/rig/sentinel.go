package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const sentinelMaster = "players"

// Sentinel is a Redis master, its replica, and a sentinel that watches them.
type Sentinel struct {
	// Master and Replica change places in each Failover.
	Master, Replica, Watcher *Redis
}

// StartSentinel returns once the replica has caught up. The sentinel is slow to
// suspect a master, so that a busy machine causes no failover of its own.
func StartSentinel(ctx context.Context, dir string) (_ *Sentinel, err error) {
	s := &Sentinel{}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	for name, server := range map[string]**Redis{"a": &s.Master, "b": &s.Replica, "sentinel": &s.Watcher} {
		*server, err = NewRedis(filepath.Join(dir, name), "--repl-diskless-sync-delay", "0")
		if err != nil {
			return nil, err
		}
	}
	if err := s.Master.Up(ctx); err != nil {
		return nil, err
	}
	if err := s.startReplica(ctx); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "sentinel", "sentinel.conf")
	config := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsentinel monitor %s 127.0.0.1 %d 1\n",
		s.Watcher.Ports.Base, filepath.Dir(path), sentinelMaster, s.Master.Ports.Base)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	s.Watcher.Args = []string{path, "--sentinel"}
	if err := s.Watcher.Up(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// startReplica names the master on the command line, so that the replica never accepts a write.
func (s *Sentinel) startReplica(ctx context.Context) error {
	args := s.Replica.Args
	s.Replica.Args = slices.Concat(args, []string{"--replicaof", "127.0.0.1", strconv.Itoa(s.Master.Ports.Base)})
	err := s.Replica.Up(ctx)
	s.Replica.Args = args
	if err != nil {
		return err
	}
	return s.Replica.AwaitReply(ctx, "master_link_status:up", "INFO", "replication")
}

// URL returns the value for a node's --redis flag.
func (s *Sentinel) URL() string { return s.Watcher.URL() + "?master_name=" + sentinelMaster }

// Failover kills the master, has the sentinel promote the replica, and brings the
// old master back as the new replica. Writes that were not yet copied are lost.
func (s *Sentinel) Failover(ctx context.Context) error {
	// The sentinel learns of a replica only from a live master.
	if err := s.Watcher.AwaitReply(ctx, "flags slave link", "SENTINEL", "REPLICAS", sentinelMaster); err != nil {
		return err
	}
	s.Master.Kill()
	if err := s.Watcher.AwaitReply(ctx, "OK", "SENTINEL", "FAILOVER", sentinelMaster); err != nil {
		return err
	}
	s.Master, s.Replica = s.Replica, s.Master
	_, port, err := net.SplitHostPort(s.Master.Address())
	if err := errors.Join(err, s.Watcher.AwaitReply(ctx, port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinelMaster)); err != nil {
		return err
	}
	return s.startReplica(ctx)
}

// Close kills all three.
func (s *Sentinel) Close() {
	for _, server := range []*Redis{s.Watcher, s.Replica, s.Master} {
		if server != nil {
			server.Close()
		}
	}
}
