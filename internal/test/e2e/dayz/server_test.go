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
	parents := slices.Index(scripts, modFolder+"Shardwarden/Scripts/4_World/ShardwardenLane.c")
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
	heard   []string // by the other mod
	log     []string // of ours
}

func boot(t *testing.T, p *program, settings string, before ...string) *server {
	s := &server{t: t, settings: settings}
	s.deliver = s.deliverAsItIs
	s.user = &frame{machine: newMachine(p, s.native), class: p.classes["User"], locals: map[string]*any{}}
	return s.run(strings.Join(before, "") + "mission.OnInit();")
}

// run runs statements, whose variables last.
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
	s.outbox, s.sent = nil, append(s.sent, posts...)
	for _, p := range posts {
		s.deliver(p, testnode.Post(s.t, p.address, p.route, p.body))
	}
	return len(posts) > 0
}

func (s *server) deliverAsItIs(p post, reply testnode.Reply) {
	switch {
	case !s.user.holds(p.callback): // it has been freed
	case reply.Status == http.StatusOK:
		s.user.call(p.callback, "OnSuccess", []*any{cell(reply.Body), cell(len(reply.Body))})
	default:
		s.user.call(p.callback, "OnError", []*any{cell(7)})
	}
}

// settle runs frames, in which no time passes, until one makes no request.
func (s *server) settle() *server {
	s.t.Helper()
	for frames := 0; s.frame(0); frames++ {
		if frames > 5000 {
			s.t.Fatal("the mod does not come to rest")
		}
	}
	return s
}

// wait lets time pass in frames of a second.
func (s *server) wait(seconds int) *server {
	s.t.Helper()
	for range seconds {
		s.frame(time.Second)
		s.settle()
	}
	return s
}

// hears settles, and compares what the other mod has heard since the last time.
func (s *server) hears(want string) *server {
	s.t.Helper()
	if got := strings.Join(s.settle().heard, " "); got != want {
		s.t.Fatalf("heard %q, want %q; the log is %q", got, want, s.log)
	}
	s.heard = nil
	return s
}

// logged wants one line with each text, and no others, since the last time.
func (s *server) logged(want ...string) *server {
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
			s.heard = append(s.heard, text(1))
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
