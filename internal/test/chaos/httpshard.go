package chaos

import (
	"context"
	"fmt"
	"strconv"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// httpSender is the shard that the run's own messages come from.
	httpSender  = "http-caller"
	httpMission = "only"
)

// An httpShard is a shard that one fault makes up. It does only what that fault tells it.
type httpShard struct {
	*workload
	name    string
	players []string
}

// newHTTPShard makes up a shard with new players. Its name is part of no other's.
func (w *workload) newHTTPShard(role string, players int) *httpShard {
	s := &httpShard{workload: w, name: w.unique(role) + "-shard"}
	for range players {
		s.players = append(s.players, w.unique("guest"))
	}
	return s
}

func (s *httpShard) connectAll(ctx context.Context) error {
	for _, connect := range s.connects().GetConnects() {
		if err := s.postUntilAnswered(ctx, "/v1/players/connect", connect, &api.ConnectResponse{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *httpShard) connects() *api.PlayerBatchRequest {
	batch := &api.PlayerBatchRequest{Shard: s.name}
	for _, identity := range s.players {
		batch.Connects = append(batch.Connects, &api.ConnectRequest{Shard: s.name, Identity: identity, Connection: "first", Mission: httpMission})
	}
	return batch
}

func (s *httpShard) finish(ctx context.Context) error {
	return s.postUntilAnswered(ctx, "/v1/missions/finish", &api.FinishMissionRequest{Shard: s.name, Mission: httpMission}, &api.FinishMissionResponse{})
}

// drain reads and acknowledges the whole inbox, and returns the number of its messages.
func (s *httpShard) drain(ctx context.Context) (messages int, _ error) {
	request := &api.ReceiveRequest{Shard: s.name, AsText: true}
	for {
		page := &api.ReceiveResponse{}
		err := s.postUntilAnswered(ctx, "/v1/messages/receive", request, page)
		if err != nil || len(page.GetDeliveries()) == 0 {
			return messages, err
		}
		messages += len(page.GetDeliveries())
		request.Cursor = page.GetCursor()
	}
}

func messageTo(identity string, number int) *api.Message {
	return &api.Message{RpcId: messageID, Type: "int", Json: strconv.Itoa(number), Identities: []string{identity}}
}

// sendOverHTTP sends messages that have one target each, once, and returns their outcomes.
func (w *workload) sendOverHTTP(ctx context.Context, messages []*api.Message) (outcomes []string, _ error) {
	request := &api.SendRequest{Shard: httpSender, RequestId: w.unique("send"), Messages: messages}
	reply := &api.SendResponse{}
	if err := w.postUntilAnswered(ctx, "/v1/messages/send", request, reply); err != nil {
		return nil, err
	}
	for _, result := range reply.GetResults() {
		if len(result.GetTargets()) != 1 {
			return nil, fmt.Errorf("a message was not sent: %v", result)
		}
		outcomes = append(outcomes, result.GetTargets()[0].GetOutcome())
	}
	return outcomes, nil
}
