package luarun

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// keysPerRun bounds how long one script keeps Redis from other work.
const keysPerRun = 512

// Each asks script about count keys, in one round trip. key returns each with the
// base of its slot. The script gets a base and then keys, and replies with one
// string for each key.
func (r *Runner) Each(ctx context.Context, script *Script, count int, key func(i int) (base, key string)) ([]string, error) {
	_, clustered := r.Client.(*redis.ClusterClient)
	var runs []*Invocation
	filling, positions := map[string]*Invocation{}, map[*Invocation][]int{}
	for i := range count {
		base, key := key(i)
		slot := ""
		if clustered {
			slot = base
		}
		run := filling[slot]
		if run == nil || len(run.Keys) > keysPerRun {
			run = &Invocation{Script: script, Keys: []string{base}}
			filling[slot], runs = run, append(runs, run)
		}
		run.Keys, positions[run] = append(run.Keys, key), append(positions[run], i)
	}
	if count > 0 {
		r.Run(ctx, runs...)
	}
	answers := make([]string, count)
	for _, run := range runs {
		reply, err := run.Reply.StringSlice()
		if err != nil {
			return nil, err
		}
		if len(reply) != len(positions[run]) {
			return nil, fmt.Errorf("%d answers came for %d keys", len(reply), len(positions[run]))
		}
		for n, i := range positions[run] {
			answers[i] = reply[n]
		}
	}
	return answers, nil
}
