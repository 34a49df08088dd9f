package rig

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	clusterSlots   = 16384
	clusterMasters = 3
)

// RedisCluster is a Redis Cluster of three masters without replicas.
type RedisCluster struct {
	Masters []*Redis
	ids     []string
}

// StartRedisCluster returns once every master serves its third of the slots.
func StartRedisCluster(ctx context.Context, dir string) (*RedisCluster, error) {
	c := &RedisCluster{}
	if err := c.start(ctx, dir); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *RedisCluster) start(ctx context.Context, dir string) error {
	for i := range clusterMasters {
		if err := c.addMaster(ctx, filepath.Join(dir, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	for _, master := range c.Masters {
		if err := master.AwaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

func (c *RedisCluster) addMaster(ctx context.Context, dir string) error {
	master, err := NewRedis(dir, "--cluster-enabled", "yes")
	if err != nil {
		return err
	}
	index := len(c.Masters)
	c.Masters = append(c.Masters, master)
	master.Args = append(master.Args, "--cluster-port", strconv.Itoa(master.Ports.Base+1))
	if err := master.Up(ctx); err != nil {
		return err
	}
	id, err := master.Do(ctx, "CLUSTER", "MYID").Text()
	c.ids = append(c.ids, id)
	err = errors.Join(err, master.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", index+1).Err(),
		master.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", index*clusterSlots/clusterMasters, (index+1)*clusterSlots/clusterMasters-1).Err())
	for _, other := range c.Masters[:index] {
		err = errors.Join(err, master.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", other.Ports.Base, other.Ports.Base+1).Err())
	}
	return err
}

// URL returns the value for a node's --redis flag.
func (c *RedisCluster) URL() string { return c.Masters[0].URL() }

// Close kills every master.
func (c *RedisCluster) Close() {
	for _, master := range c.Masters {
		master.Close()
	}
}

// Migration is one slot on its way to another master.
type Migration struct {
	cluster        *RedisCluster
	slot, from, to int
}

// MigrateSlot moves the slot of key, with all its keys, to the next master.
func (c *RedisCluster) MigrateSlot(ctx context.Context, key string) error {
	migration, err := c.BeginMigration(ctx, key)
	if err != nil {
		return err
	}
	return migration.Finish(ctx)
}

// BeginMigration marks the slot of key as moving to the next master.
func (c *RedisCluster) BeginMigration(ctx context.Context, key string) (*Migration, error) {
	slot, err := c.Masters[0].Do(ctx, "CLUSTER", "KEYSLOT", key).Int()
	if err != nil {
		return nil, err
	}
	// Every master but the owner answers MOVED.
	from := slices.IndexFunc(c.Masters, func(master *Redis) bool { return master.Do(ctx, "EXISTS", key).Err() == nil })
	if from < 0 {
		return nil, fmt.Errorf("no master serves slot %d", slot)
	}
	to := (from + 1) % len(c.Masters)
	// The target refuses until it has heard who owns the slot.
	if err := c.Masters[to].AwaitReply(ctx, "OK", "CLUSTER", "SETSLOT", slot, "IMPORTING", c.ids[from]); err != nil {
		return nil, err
	}
	return &Migration{c, slot, from, to}, c.Masters[from].Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", c.ids[to]).Err()
}

// MoveKeys moves up to count keys, and returns how many it found.
func (m *Migration) MoveKeys(ctx context.Context, count int) (int, error) {
	source := m.cluster.Masters[m.from]
	keys, err := source.Do(ctx, "CLUSTER", "GETKEYSINSLOT", m.slot, count).Slice()
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	command := []any{"MIGRATE", "127.0.0.1", m.cluster.Masters[m.to].Ports.Base, "", 0, 30000, "KEYS"}
	return len(keys), source.Do(ctx, append(command, keys...)...).Err()
}

// Finish moves the remaining keys, and tells every master of the new owner.
func (m *Migration) Finish(ctx context.Context) error {
	for {
		moved, err := m.MoveKeys(ctx, 100)
		if err != nil {
			return err
		}
		if moved == 0 {
			break
		}
	}
	masters := m.cluster.Masters
	for i := range masters { // the target first
		if err := masters[(m.to+i)%len(masters)].Do(ctx, "CLUSTER", "SETSLOT", m.slot, "NODE", m.cluster.ids[m.to]).Err(); err != nil {
			return err
		}
	}
	return nil
}
