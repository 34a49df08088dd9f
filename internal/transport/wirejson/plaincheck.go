package wirejson

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// readPlainCheck reads the one body that comes thousands of times a second, without
// reflection. It gives up at anything unusual, faults included, and leaves that to
// the general decoder; a fuzz test holds the two to the same result.
func readPlainCheck(body []byte, request *api.CheckRequest) (ok bool) {
	p := &plain{rest: string(body), failed: !utf8.Valid(body)}
	for name := range p.members {
		switch name {
		case "shard":
			request.Shard = strings.Clone(p.text()) // it may outlive the request
		case tokenField:
			p.text()
		case "calls":
			for count := range p.entries {
				p.expect(count < registry.MaxCalls)
				request.Calls = append(request.Calls, p.call())
			}
		default:
			return false
		}
	}
	p.skipSpace()
	return !p.failed && p.rest == ""
}

func (p *plain) call() *api.Call {
	call, hasID := &api.Call{}, false
	for name := range p.members {
		switch name {
		case "rpc_id":
			id, err := strconv.ParseInt(p.number(), 10, 32)
			call.RpcId, hasID = int32(id), err == nil
		case "side":
			call.Side = p.text()
		case "singleplayer":
			call.Singleplayer = p.truth()
		case "call_id":
			call.CallId = p.text()
		case "method":
			call.Method = p.text()
		case "sender":
			call.Sender = p.sender()
		case "target":
			call.Target = p.target()
		default:
			p.failed = true
		}
	}
	p.expect(hasID)
	return call
}

func (p *plain) sender() *api.Sender {
	sender := &api.Sender{}
	for name := range p.members {
		switch name {
		case "identity":
			sender.Identity = p.text()
		case "player":
			sender.Player = p.player()
		default:
			p.failed = true
		}
	}
	return sender
}

func (p *plain) player() *api.Player {
	player := &api.Player{}
	for name := range p.members {
		switch name {
		case "identity":
			player.Identity = p.text()
		case "alive":
			player.Alive = p.truth()
		case "position":
			player.Position = p.position()
		default:
			p.failed = true
		}
	}
	return player
}

func (p *plain) target() *api.Target {
	const usualKinds, mostKinds = 4, 64
	target := &api.Target{}
	for name := range p.members {
		switch name {
		case "id":
			target.Id = p.text()
		case "kinds":
			target.Kinds = make([]string, 0, usualKinds)
			for count := range p.entries {
				p.expect(count < mostKinds)
				target.Kinds = append(target.Kinds, p.text())
			}
		case "owner":
			target.Owner = p.text()
		case "position":
			target.Position = p.position()
		default:
			p.failed = true
		}
	}
	return target
}

func (p *plain) position() []float64 {
	xyz := make([]float64, 0, 3)
	for count := range p.entries {
		coordinate, err := strconv.ParseFloat(p.number(), 64)
		p.expect(err == nil && count < 3)
		xyz = append(xyz, coordinate)
	}
	return xyz
}
