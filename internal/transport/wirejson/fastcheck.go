package wirejson

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// decodeCheckFast decodes a check, which arrives thousands of times a second, without
// reflection. It gives up on anything unusual, such as an error or a field that it does
// not know, and [decodeByReflection] then starts over. A fuzz test makes sure that the
// two agree, and BenchmarkHTTPCheck in package transport shows what this one saves.
func decodeCheckFast(body []byte, request *api.CheckRequest) (ok bool) {
	s := &scanner{rest: string(body), failed: !utf8.Valid(body)}
	for name := range s.members {
		switch name {
		case "shard":
			request.Shard = strings.Clone(s.text()) // it may be kept, and must not pin the whole body
		case tokenField:
			s.text()
		case "calls":
			for index := range s.entries {
				s.expect(index < registry.MaxCalls)
				request.Calls = append(request.Calls, s.call())
			}
		default:
			return false
		}
	}
	s.skipSpace()
	return !s.failed && s.rest == ""
}

func (s *scanner) call() *api.Call {
	call := &api.Call{}
	hasID := false
	for name := range s.members {
		switch name {
		case "rpc_id":
			id, err := strconv.ParseInt(s.number(), 10, 32)
			call.RpcId = int32(id)
			hasID = err == nil
		case "side":
			call.Side = s.text()
		case "singleplayer":
			call.Singleplayer = s.boolean()
		case "call_id":
			call.CallId = s.text()
		case "method":
			call.Method = s.text()
		case "sender":
			call.Sender = s.sender()
		case "target":
			call.Target = s.target()
		default:
			s.failed = true
		}
	}
	s.expect(hasID)
	return call
}

func (s *scanner) sender() *api.Sender {
	sender := &api.Sender{}
	for name := range s.members {
		switch name {
		case "identity":
			sender.Identity = s.text()
		case "player":
			sender.Player = s.player()
		default:
			s.failed = true
		}
	}
	return sender
}

func (s *scanner) player() *api.Player {
	player := &api.Player{}
	for name := range s.members {
		switch name {
		case "identity":
			player.Identity = s.text()
		case "alive":
			player.Alive = s.boolean()
		case "position":
			player.Position = s.position()
		default:
			s.failed = true
		}
	}
	return player
}

func (s *scanner) target() *api.Target {
	const usualKinds, mostKinds = 4, 64
	target := &api.Target{}
	for name := range s.members {
		switch name {
		case "id":
			target.Id = s.text()
		case "kinds":
			target.Kinds = make([]string, 0, usualKinds)
			for index := range s.entries {
				s.expect(index < mostKinds)
				target.Kinds = append(target.Kinds, s.text())
			}
		case "owner":
			target.Owner = s.text()
		case "position":
			target.Position = s.position()
		default:
			s.failed = true
		}
	}
	return target
}

func (s *scanner) position() []float64 {
	xyz := make([]float64, 0, 3)
	for index := range s.entries {
		coordinate, err := strconv.ParseFloat(s.number(), 64)
		s.expect(err == nil && index < 3)
		xyz = append(xyz, coordinate)
	}
	return xyz
}
