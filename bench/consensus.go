package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

type shardwardenCluster struct {
	nodes  []*rig.Node
	writes atomic.Int32
}

func (c *shardwardenCluster) process(member int) *rig.Process { return &c.nodes[member].Process }

func (c *shardwardenCluster) leader(ctx context.Context) (int, error) {
	for _, node := range c.nodes {
		if err := node.AwaitReady(ctx); err != nil {
			return 0, err
		}
	}
	leader, err := rig.AwaitLeader(ctx, c.nodes)
	return slices.Index(c.nodes, leader), err
}

// write registers a new range.
func (c *shardwardenCluster) write(ctx context.Context, member int) error {
	id := 100_000 + c.writes.Add(1)
	body := fmt.Appendf(nil, `{"module": "M%d", "min": %[1]d, "max": %[1]d}`, id)
	_, err := httpclient.Do(ctx, http.MethodPost, c.nodes[member].Address(), "/v1/ranges/register", body)
	return err
}

type etcdCluster struct {
	members []*rig.Process
	ports   rig.Ports // member i takes clients on 2i, and peers on 2i+1
}

func (b *bench) etcd(path string) (*etcdCluster, error) {
	ports, err := rig.ReservePorts()
	if err != nil {
		return nil, err
	}
	c := &etcdCluster{ports: ports}
	b.cleanups = append(b.cleanups, func() { _ = ports.Close() })
	var peers []string
	for i := range 3 {
		peers = append(peers, fmt.Sprintf("e%d=http://%s", i, ports.Address(2*i+1)))
	}
	for i := range 3 {
		name := fmt.Sprint("e", i)
		clients := "http://" + ports.Address(2*i)
		peer := "http://" + ports.Address(2*i+1)
		member := &rig.Process{Path: path, LogPath: filepath.Join(b.dir, name+".log"), Args: []string{
			"--name", name, "--data-dir", filepath.Join(b.dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", clients, "--advertise-client-urls", clients, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
		}}
		b.cleanups = append(b.cleanups, member.Kill)
		if err := member.Start(); err != nil {
			return nil, err
		}
		c.members = append(c.members, member)
	}
	return c, nil
}

func (c *etcdCluster) process(member int) *rig.Process { return c.members[member] }

func (c *etcdCluster) post(ctx context.Context, member int, path, body string) ([]byte, error) {
	return httpclient.Do(ctx, http.MethodPost, c.ports.Address(2*member), path, []byte(body))
}

func (c *etcdCluster) write(ctx context.Context, member int) error {
	_, err := c.post(ctx, member, "/v3/kv/put", `{"key": "a2V5", "value": "dmFsdWU="}`)
	return err
}

func (c *etcdCluster) leader(ctx context.Context) (leader int, _ error) {
	err := rig.Until(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		leader = -1
		for member := range c.members {
			var status struct {
				Header struct {
					ID string `json:"member_id"`
				}
				Leader string
			}
			body, err := c.post(ctx, member, "/v3/maintenance/status", "{}")
			if err := errors.Join(err, json.Unmarshal(body, &status), c.write(ctx, member)); err != nil {
				return err
			}
			if status.Leader == status.Header.ID {
				leader = member
			}
		}
		if leader < 0 {
			return errors.New("etcd has no leader")
		}
		return nil
	})
	return leader, err
}
