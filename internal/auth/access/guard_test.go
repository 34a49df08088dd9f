package access

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
)

// A replica is a real state machine that counts how often it asks the leader.
type replica struct {
	*fsm.FSM
	cutOff, starting bool
	catchUps         int
}

func (r *replica) CaughtUp() bool { return !r.starting }

func (r *replica) InTouch() bool { return !r.cutOff }

func (r *replica) CatchUp(context.Context) bool {
	r.catchUps++
	return !r.cutOff
}

func (r *replica) apply(t *testing.T, command fsm.Command) {
	command.At = time.Now()
	data, err := command.Encode()
	if err != nil {
		t.Fatal(err)
	}
	r.Apply(&raft.Log{Index: r.State().Index + 1, Data: data})
}

func (r *replica) create(t *testing.T, text string, expires time.Time) {
	r.apply(t, fsm.Command{CreateToken: &fsm.Token{Hash: Hash(text), Name: ID(text), Role: fsm.RoleShard, Shard: "eu-*", Expires: expires}})
}

func newGuard(t *testing.T) (*Guard, *replica) {
	r := &replica{FSM: fsm.New(func(err error) { t.Fatal(err) })}
	return &Guard{Cluster: r, NeedsTokens: true, OnFailure: func(string, error) {}}, r
}

func from(host string) net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(host), 1))
}

// The clock here is synctest's, so times are exact.
func TestFailedLoginsAreSlowedAndSpareTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, r := newGuard(t)
		known, fresh := NewToken(), NewToken()
		r.create(t, known, time.Time{})
		login := func(token, host string) (time.Duration, error) {
			start := time.Now()
			_, err := guard.Authenticate(t.Context(), token, from(host))
			return time.Since(start), err
		}
		for range failureBurst {
			_, _ = login(NewToken(), "2001:db8::1")
		}
		if took, err := login(known, "2001:db8::1"); took != 0 || err != nil {
			t.Errorf("a live token got %v after %v", err, took)
		}
		if took, err := login(NewToken(), "2001:db8::2"); took != failurePause || err == nil || r.catchUps != failureBurst {
			t.Errorf("one more guess got %v after %v, and %d catch-ups in all", err, took, r.catchUps)
		}
		_, _ = login(NewToken(), "2001:db8::1") // uses up what that pause gave back
		time.AfterFunc(failurePause/2, func() { r.create(t, fresh, time.Time{}) })
		if took, err := login(fresh, "2001:db8::1"); took != failurePause || err != nil {
			t.Errorf("a token that was still on its way got %v after %v", err, took)
		}
	})
}

func TestASharedAddressIsNeverPaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, r := newGuard(t)
		start := time.Now()
		for i := range 2 * failureBurst {
			_, malformed := guard.AuthenticateWithoutPause(t.Context(), "", nil)
			_, unknown := guard.AuthenticateWithoutPause(t.Context(), NewToken(), nil)
			if api.AsError(malformed).Temporary() || api.AsError(unknown).Temporary() != (i >= failureBurst) {
				t.Errorf("round %d: got %v and %v", i, malformed, unknown)
			}
		}
		if took := time.Since(start); took != 0 || r.catchUps != failureBurst {
			t.Errorf("that took %v, and %d catch-ups", took, r.catchUps)
		}
	})
}

func TestAStartingNodeAcceptsNoToken(t *testing.T) {
	guard, r := newGuard(t)
	old := NewToken()
	r.create(t, old, time.Time{})
	r.starting = true
	if _, err := guard.Authenticate(t.Context(), old, nil); err == nil || !api.AsError(err).Temporary() {
		t.Errorf("got %v", err)
	}
}

func TestANodeThatIsCutOffDoesNotCallATokenWrong(t *testing.T) {
	guard, r := newGuard(t)
	known := NewToken()
	r.create(t, known, time.Time{})
	r.cutOff = true
	_, knownErr := guard.Authenticate(t.Context(), known, nil)
	if _, err := guard.Authenticate(t.Context(), NewToken(), nil); knownErr != nil || !api.AsError(err).Temporary() {
		t.Errorf("a known token got %v, and an unknown one %v", knownErr, err)
	}
}

func TestWatchEndsTheMomentATokenDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, r := newGuard(t)
		start, expiring, revoked := time.Now(), NewToken(), NewToken()
		r.create(t, expiring, start.Add(2*time.Hour))
		r.create(t, revoked, time.Time{})
		time.AfterFunc(time.Hour, func() { r.apply(t, fsm.Command{RevokeToken: ID(revoked)}) })
		for i, token := range []string{revoked, expiring} {
			caller, _ := guard.Recognize(token, nil)
			if err := guard.Watch(t.Context(), caller); err == nil || time.Since(start) != time.Duration(i+1)*time.Hour {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
	})
}

func TestPoliciesDenyByDefault(t *testing.T) {
	if err := (Policy{}).CheckRole(Caller{Role: fsm.RoleAdmin}, "Unlisted"); err == nil {
		t.Error("an admin got in")
	}
	shard := Caller{Role: fsm.RoleShard, Token: &fsm.Token{Shard: "*"}}
	for name, policy := range map[string]Policy{"OwnShard": OwnShard, "OwnModules": OwnModules} {
		if policy.check(shard, "Dump", &api.DumpRequest{}) == nil {
			t.Errorf("%s allowed a request that it cannot read", name)
		}
	}
}

func TestALiveTokenAllocatesNothing(t *testing.T) {
	guard, r := newGuard(t)
	token, request := NewToken(), &api.CheckRequest{Shard: "eu-1"}
	r.create(t, token, time.Now().Add(time.Hour))
	if allocations := testing.AllocsPerRun(100, func() {
		caller, err := guard.Authenticate(t.Context(), token, nil)
		if err != nil || guard.Authorize(caller, OwnShard, "Check", request) != nil {
			t.Fatal("refused")
		}
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
