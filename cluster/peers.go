package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/fsm"
)

// maxPeerBytes leaves room for the largest backup, in base64.
const maxPeerBytes = 128 << 20

// An operation is something that one node asks of another, as JSON over HTTP.
// Readers ignore unknown fields, so versions can be mixed.
type operation[Request, Reply any] string

const (
	opHello    operation[fsm.Member, report] = "hello"
	opTerm     operation[none, uint64]       = "term"
	opVet      operation[candidate, none]    = "vet"
	opJoin     operation[candidate, string]  = "join"
	opAdmit    operation[candidate, string]  = "admit"
	opPropose  operation[[]byte, fsm.Result] = "propose"
	opIndex    operation[none, uint64]       = "index"
	opRemove   operation[removal, none]      = "remove"
	opSuspect  operation[suspicion, opinion] = "suspect"
	opStepDown operation[string, none]       = "step-down"
)

type none struct{}

func (n *Node) newPeerServer() *http.Server {
	mux := http.NewServeMux()
	opHello.serve(mux, n.hello)
	opTerm.serve(mux, n.term)
	opVet.serve(mux, n.vet)
	opJoin.serve(mux, n.sponsor)
	opAdmit.serve(mux, n.admit)
	opPropose.serve(mux, n.propose)
	opIndex.serve(mux, n.readIndex)
	opRemove.serve(mux, n.remove)
	opSuspect.serve(mux, n.opinionOn)
	opStepDown.serve(mux, n.stepDown)
	return &http.Server{
		Handler:           http.MaxBytesHandler(mux, maxPeerBytes),
		BaseContext:       func(net.Listener) context.Context { return n.life },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
}

type envelope[Reply any] struct {
	Reply Reply  `json:"reply"`
	Error *Error `json:"error,omitempty"`
}

func (op operation[Request, Reply]) serve(mux *http.ServeMux, handle func(context.Context, Request) (Reply, error)) {
	mux.HandleFunc("POST /"+string(op), func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		var request Request
		var answer envelope[Reply]
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			answer.Reply, err = handle(ctx, request)
		}
		if err != nil {
			answer.Error = &Error{Code: codeOf(err), Message: err.Error()}
		}
		_ = json.NewEncoder(w).Encode(answer) // the asker has gone
	})
}

// A peer is where to find a node, and whom to expect there.
type peer struct{ address, addressee string }

func (n *Node) peerOf(member fsm.Member) peer {
	return peer{member.RaftAddress, addressee(n.ClusterID(), member.ID)}
}

func (op operation[Request, Reply]) ask(ctx context.Context, pool *peerPool, to peer, request Request) (Reply, error) {
	var answer envelope[Reply]
	body, err := json.Marshal(request)
	if err != nil {
		return answer.Reply, err
	}
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://node/"+string(op), bytes.NewReader(body))
	if err != nil {
		return answer.Reply, err
	}
	response, err := pool.transport(to).RoundTrip(outgoing)
	if known, ok := errors.AsType[*Error](err); ok {
		return answer.Reply, known
	}
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxPeerBytes)).Decode(&answer)
	}
	switch {
	case err != nil:
		return answer.Reply, errorf(Unavailable, "no answer from the node at %s: %v", to.address, err)
	case answer.Error != nil:
		return answer.Reply, answer.Error
	default:
		return answer.Reply, nil
	}
}

// A peerPool keeps connections open for the next question.
type peerPool struct {
	dialer

	mu         sync.Mutex
	transports map[peer]*http.Transport
}

func (p *peerPool) transport(to peer) *http.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.transports[to]; known != nil {
		return known
	}
	if p.transports == nil || len(p.transports) >= 4*maxMembers {
		p.transports = map[peer]*http.Transport{} // the old ones idle out
	}
	p.transports[to] = &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return p.dial(ctx, kindPeer, to)
		},
		// Whoever listens at an address may change between two questions.
		DisableKeepAlives:   to.addressee == anyone,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
	return p.transports[to]
}

func (p *peerPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
}
