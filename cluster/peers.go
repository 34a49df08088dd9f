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

// An operation is a request from one node to another, as JSON over HTTP. Its value is
// the path. Both sides ignore unknown fields, so nodes of different versions can talk.
type operation[Request, Reply any] string

const (
	opReport      operation[inquiry, report]    = "hello"
	opTerm        operation[none, uint64]       = "term"
	opValidate    operation[candidate, none]    = "vet"
	opJoin        operation[candidate, string]  = "join"
	opAddMember   operation[candidate, string]  = "admit"
	opPropose     operation[[]byte, fsm.Result] = "propose"
	opReadIndex   operation[none, uint64]       = "index"
	opRemove      operation[removal, none]      = "remove"
	opProbeLeader operation[suspicion, opinion] = "suspect"
	opStepDown    operation[string, none]       = "step-down"
)

// none is an empty request or reply.
type none struct{}

func (n *Node) newPeerServer() *http.Server {
	mux := http.NewServeMux()
	opReport.serve(mux, n.ownReport)
	opTerm.serve(mux, n.currentTerm)
	opValidate.serve(mux, n.validateCandidate)
	opJoin.serve(mux, n.handleJoin)
	opAddMember.serve(mux, n.addMember)
	opPropose.serve(mux, n.propose)
	opReadIndex.serve(mux, n.readIndex)
	opRemove.serve(mux, n.remove)
	opProbeLeader.serve(mux, n.probeLeader)
	opStepDown.serve(mux, n.stepDown)
	return &http.Server{
		Handler:           http.MaxBytesHandler(mux, maxPeerBytes),
		BaseContext:       func(net.Listener) context.Context { return n.ctx },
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
		_ = json.NewEncoder(w).Encode(answer) // fails only if the caller has gone
	})
}

// A peer is an address, and the node that is expected there.
type peer struct{ address, addressee string }

func (n *Node) peerOf(member fsm.Member) peer {
	return peer{member.RaftAddress, addressee(n.ClusterID(), member.ID)}
}

// peerByID gives a member without a known address an empty one, so a call to it fails.
func (n *Node) peerByID(id string) peer {
	member, _ := n.addresses.find(id)
	return n.peerOf(member)
}

// call runs the operation on another node.
func (op operation[Request, Reply]) call(ctx context.Context, pool *peerPool, to peer, request Request) (Reply, error) {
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
		return answer.Reply, known // the dial failed, so nothing was sent
	}
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxPeerBytes)).Decode(&answer)
	}
	if err != nil {
		return answer.Reply, errorf(Unavailable, "no answer from the node at %s: %v", to.address, err)
	}
	if answer.Error != nil {
		return answer.Reply, answer.Error
	}
	return answer.Reply, nil
}

// A peerPool keeps connections to each peer open between calls.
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
		p.transports = map[peer]*http.Transport{} // the old connections close when their idle time is up
	}
	p.transports[to] = &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return p.dial(ctx, kindPeer, to)
		},
		// Another node may take the address over between two calls.
		DisableKeepAlives:   to.addressee == anyNode,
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
