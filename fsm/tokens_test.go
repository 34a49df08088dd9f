package fsm

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

var stamp = Stamp{By: "ops", From: "10.0.0.1", At: takenAt}

func tokenOf(text string) *Token {
	return &Token{Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Name: text, Role: RoleRead}
}

func find(f *FSM, text string) *Token { return f.State().Tokens.Find(sha256.Sum256([]byte(text))) }

func wantRefusal(t *testing.T, f *FSM, command Command, code registry.Code) {
	t.Helper()
	command.Stamp = stamp
	var got registry.Code
	if refusal := run(t, f, command).Refusal; refusal != nil {
		got = refusal.Conflicts[0].Code
	}
	if got != code {
		t.Fatalf("%+v: got %q, want %q", command, got, code)
	}
}

func TestARepeatedCreateNeitherDuplicatesNorRevivesAToken(t *testing.T) {
	f, token := newFSM(t), tokenOf("a")
	promoted, namesake := *token, *tokenOf("b")
	promoted.Role = RoleAdmin
	namesake.Name = "a"
	wantRefusal(t, f, Command{CreateToken: token}, "")
	wantRefusal(t, f, Command{CreateToken: token}, "")
	wantRefusal(t, f, Command{CreateToken: &promoted}, registry.IDTaken)
	wantRefusal(t, f, Command{CreateToken: &namesake}, registry.NameTaken)
	wantRefusal(t, f, Command{RevokeToken: token.ID()}, "")
	wantRefusal(t, f, Command{RevokeToken: token.ID()}, "")
	wantRefusal(t, f, Command{CreateToken: token}, registry.IDTaken)
	wantRefusal(t, f, Command{CreateToken: &namesake}, "")
	if find(f, "a").Live(takenAt) || !find(f, "b").Live(takenAt) || find(f, "c") != nil || len(f.State().Audit()) != 3 {
		t.Errorf("the tokens are %v, and the trail %v", f.State().Tokens.All(), f.State().Audit())
	}
	wantSame(t, restored(t, snapshotOf(t, f)).State(), f.State())
}

func TestARepeatedCreateNeedsTheSameLifetime(t *testing.T) {
	f := newFSM(t)
	create := func(after, lifetime time.Duration) Command {
		token := tokenOf("a")
		token.Created = takenAt.Add(after)
		if lifetime > 0 {
			token.Expires = token.Created.Add(lifetime)
		}
		return Command{CreateToken: token}
	}
	wantRefusal(t, f, create(0, time.Hour), "")
	wantRefusal(t, f, create(time.Minute, time.Hour), "")
	wantRefusal(t, f, create(time.Minute, 2*time.Hour), registry.IDTaken)
	wantRefusal(t, f, create(time.Minute, 0), registry.IDTaken)
}

func TestTokensAreBoundedAndTheSeedNeverReturns(t *testing.T) {
	f := newFSM(t)
	wantRefusal(t, f, Command{SeedToken: tokenOf("first")}, "")
	var filler []*Token
	for i := range maxTokens - 1 {
		filler = append(filler, tokenOf(fmt.Sprint("t", i)))
	}
	full := *f.State()
	var err error
	full.Tokens, err = full.Tokens.with(takenAt, filler...)
	must(t, err)
	f.publish(&full)

	wantRefusal(t, f, Command{CreateToken: tokenOf("more")}, registry.LimitExceeded)
	wantRefusal(t, f, Command{RevokeToken: tokenOf("first").ID()}, "")
	wantRefusal(t, f, Command{CreateToken: tokenOf("more")}, "") // which takes the place of the revoked one
	f = restored(t, snapshotOf(t, f))
	wantRefusal(t, f, Command{SeedToken: tokenOf("first")}, "")
	if find(f, "first") != nil || len(f.State().Tokens.All()) != maxTokens {
		t.Errorf("there are %d tokens, and the first is %v", len(f.State().Tokens.All()), find(f, "first"))
	}
}

func TestARestoreRevokesWhatItsBackupHadRevoked(t *testing.T) {
	old, fresh := newFSM(t), newFSM(t)
	wantRefusal(t, old, Command{SeedToken: tokenOf("first")}, "")
	wantRefusal(t, old, Command{RevokeToken: tokenOf("first").ID()}, "")
	wantRefusal(t, old, Command{CreateToken: tokenOf("live")}, "")
	wantRefusal(t, old, Command{CreateToken: tokenOf("dead")}, "")
	wantRefusal(t, old, Command{RevokeToken: tokenOf("dead").ID()}, "")
	file, err := Backup{Registry: old.State().Registry, Tokens: old.State().Tokens}.Encode()
	must(t, err)
	wantRefusal(t, fresh, Command{SeedToken: tokenOf("first")}, "")
	wantRefusal(t, fresh, Command{Restore: file, ReviveTokens: true}, "")
	if find(fresh, "first").Live(takenAt) {
		t.Error("the first token came back with the new cluster")
	}
	if detail := fresh.State().Audit()[1].Detail; !strings.HasSuffix(detail, "1 added, 1 revoked, 0 revived; added live (read); revoked first (read)") {
		t.Error(detail)
	}
}

func TestAFloodOfRegistrationsKeepsOtherAuditEntries(t *testing.T) {
	f := newFSM(t)
	wantRefusal(t, f, Command{CreateToken: tokenOf("a")}, "")
	early := f.State()
	for id := range int32(entriesPerKind + 50) {
		wantRefusal(t, f, reserve(id), "")
	}
	wantRefusal(t, f, Command{Note: &Note{"player.clear", strings.Repeat("é", 5000)}}, "")
	entries := f.State().Audit()
	if len(entries) != entriesPerKind+2 || entries[0].Action != "token.create" || entries[0].Stamp != stamp ||
		entries[1].Detail != "revision 51: reserved id 50 for M" || len(entries[entriesPerKind+1].Detail) > maxDetailBytes+3 {
		t.Errorf("%d entries, which start with %+v", len(entries), entries[:2])
	}
	if len(early.Audit()) != 1 {
		t.Errorf("an earlier state now has %d entries", len(early.Audit()))
	}
}

func TestAuditNamesUpdatesBeforeNewItems(t *testing.T) {
	f := newFSM(t)
	rated := registry.Definition{Name: "R", ID: 1, Direction: registry.ClientToServer, MinIntervalMS: time.Second.Milliseconds()}
	wantRefusal(t, f, declare(registry.Module{Name: "M", Range: &registry.Range{Min: 1, Max: 1}, RPCs: []registry.Definition{rated}}), "")
	rated.MinIntervalMS = 0
	command := declare(registry.Module{Name: "M", ReservedIDs: []int32{2, 3, 4, 5, 6, 7}, RPCs: []registry.Definition{rated}})
	command.Apply.Replace = true
	wantRefusal(t, f, command, "")
	if detail := f.State().Audit()[1].Detail; !strings.HasPrefix(detail, "revision 2, 7 changes: updated M.R (min_interval_ms") {
		t.Error(detail)
	}
}
