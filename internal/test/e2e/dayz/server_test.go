package dayz

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const modFolder = "../../../../sdk/dayz/"

func compile(t *testing.T) *program {
	scripts, err := filepath.Glob(modFolder + "Shardwarden/Scripts/*/*.c")
	testkit.Must(t, err)
	// The engine finds a parent class in any file, and the interpreter only in earlier ones.
	parents := slices.Index(scripts, modFolder+"Shardwarden/Scripts/4_World/ShardwardenRequestQueue.c")
	scripts[0], scripts[parents] = scripts[parents], scripts[0]
	p := &program{map[string]*class{}, map[string]*atomic.Bool{}}
	for _, path := range slices.Concat([]string{"testdata/engine.c"}, scripts, []string{"testdata/user.c"}) {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		p.compiler(path, string(text)).file()
	}
	return p
}

type post struct {
	address, route, body string
	callback             any
}

// A server is a DayZ server with the mod. Its clock moves only with its frames.
type server struct {
	t        *testing.T
	user     *frame
	settings string
	outbox   []post
	sent     []post
	// deliver gives a reply to the mod. Tests replace it to lose or garble replies.
	deliver func(post, testnode.Reply)
	results []string // the results that the other mod's callbacks have printed
	log     []string // the lines that our mod has logged
}

func boot(t *testing.T, p *program, settings string, before ...string) *server {
	s := &server{t: t, settings: settings}
	s.deliver = s.deliverUnchanged
	s.user = &frame{machine: newMachine(p, s.native), class: p.classes["User"], locals: map[string]*any{}}
	return s.run(strings.Join(before, "") + "mission.OnInit();")
}

// run executes statements. Their variables are kept for later calls.
func (s *server) run(statements string) *server {
	s.t.Helper()
	defer func() {
		if fault := recover(); fault != nil {
			s.t.Fatalf("%s: %v", s.user.place, fault)
		}
	}()
	s.user.compiler("test", "{"+statements+"}").statement()(s.user)
	return s
}

// frame runs one frame, and makes the requests that it left. It reports whether there were any.
func (s *server) frame(length time.Duration) bool {
	s.t.Helper()
	s.run(fmt.Sprintf("Game.time += %d; mission.OnUpdate(0);", length.Milliseconds()))
	posts := s.outbox
	s.outbox = nil
	s.sent = append(s.sent, posts...)
	for _, p := range posts {
		s.deliver(p, testnode.Post(s.t, p.address, p.route, p.body))
	}
	return len(posts) > 0
}

func (s *server) deliverUnchanged(p post, reply testnode.Reply) {
	if !s.user.holds(p.callback) {
		return // the engine would have freed it
	}
	if reply.Status != http.StatusOK {
		s.user.call(p.callback, "OnError", []*any{cell(7)})
		return
	}
	s.user.call(p.callback, "OnSuccess", []*any{cell(reply.Body), cell(len(reply.Body))})
}

// runUntilIdle runs frames, in which no time passes, until one makes no request.
func (s *server) runUntilIdle() *server {
	s.t.Helper()
	for range 5000 {
		if !s.frame(0) {
			return s
		}
	}
	s.t.Fatal("the mod never stops making requests")
	return s
}

// wait lets time pass in frames of a second.
func (s *server) wait(seconds int) *server {
	s.t.Helper()
	for range seconds {
		s.frame(time.Second)
		s.runUntilIdle()
	}
	return s
}

// wantResults runs until idle, and checks the results that the other mod got since the last check.
func (s *server) wantResults(want string) *server {
	s.t.Helper()
	if got := strings.Join(s.runUntilIdle().results, " "); got != want {
		s.t.Fatalf("the results are %q, want %q; the log is %q", got, want, s.log)
	}
	s.results = nil
	return s
}

// wantLog checks that the mod has logged exactly one line with each text since the last check.
func (s *server) wantLog(want ...string) *server {
	s.t.Helper()
	if !slices.EqualFunc(s.log, want, strings.Contains) {
		s.t.Fatalf("the log is %q, want %q", s.log, want)
	}
	s.log = nil
	return s
}

func (s *server) bodies(route string) (bodies []testnode.Reply) {
	for _, p := range s.sent {
		if p.route == "/v1/"+route+"?always_200=1" {
			bodies = append(bodies, testnode.Reply{Status: http.StatusOK, Body: p.body})
		}
	}
	return bodies
}

// native has the proto methods of engine.c. The first argument is the object.
func (s *server) native(name string, args []*any) any {
	this, _ := (*args[0]).(*object)
	text := func(i int) string { return (*args[i]).(string) }
	switch name {
	case "ClassName":
		return this.class.name
	case "IsInherited":
		return this.class.is((*args[1]).(*class).name)
	case "GetNetworkID":
		assign(args[1], *this.fields["networkId"])
	case "GetPersistentID":
		assign(args[4], *this.fields["persistentId"])
	case "GetYearMonthDayUTC", "GetHourMinuteSecondUTC":
		assign(args[3], 7)
	case "RandomInt":
		return rand.Int() % (1 << 30) // more than asked for, since the clock above stands still
	case "Vector":
		return vector{float64((*args[1]).(int)), float64((*args[2]).(int)), float64((*args[3]).(int))}
	case "Format":
		result := text(1)
		for i, arg := range args[2:] {
			result = strings.ReplaceAll(result, "%"+strconv.Itoa(i+1), fmt.Sprint(*arg))
		}
		return result
	case "Print":
		if strings.HasPrefix(text(1), "[Shardwarden] ") {
			s.log = append(s.log, text(1))
		} else {
			s.results = append(s.results, text(1))
		}
	case "LoadFile":
		assign(args[3], "near "+s.settings)
		return text(1) == "$profile:Shardwarden/settings.json" && s.user.readJSON((*args[2]).(*object), s.settings)
	case "ReadFromString":
		return s.user.readJSON((*args[1]).(*object), text(2))
	case "WriteToString":
		assign(args[3], writeJSON(*args[1]))
	case "POST":
		address, route, _ := strings.Cut(strings.TrimPrefix((*this.fields["url"]).(string)+text(2), "http://"), "/")
		s.outbox = append(s.outbox, post{address, "/" + route, text(3), *args[1]})
	default:
		panic("the engine lacks " + name)
	}
	return nil
}
