package admin

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
)

// ClusterStatus lists the members. It also answers on a node that is not ready, since that is when it
// is needed most. New nodes find each other through it.
func (s *Service) ClusterStatus(ctx context.Context, request *api.ClusterStatusRequest) (*api.ClusterStatusResponse, error) {
	members := s.config.Cluster.Members()
	if !request.GetQuick() {
		members = s.config.Cluster.Status(ctx)
	}
	reply := &api.ClusterStatusResponse{
		Node: s.config.Cluster.ID(), Leader: s.config.Cluster.Leader(), ClusterId: s.config.Cluster.ClusterID(), RaftAddress: s.config.RaftAddress,
	}
	for _, member := range members {
		role := "spare"
		if member.ID == reply.GetLeader() {
			role = "leader"
		} else if member.Voter {
			role = "voter"
		}
		problem, detail := worstProblem(member.Problems)
		reply.Members = append(reply.Members, &api.Member{
			Id: member.ID, Address: member.HTTPAddress, GrpcAddress: member.GRPCAddress,
			Voter: member.Voter, Healthy: member.Healthy, Role: role, Lag: member.Lag, Version: member.Version,
			Problem: problem, ProblemDetail: detail,
		})
	}
	return reply, nil
}

// worstProblem returns nil twice if there is none.
func worstProblem(problems cluster.Problems) (name, detail *string) {
	switch {
	case problems.Diverged != "":
		return new("diverged"), &problems.Diverged
	case problems.Disk != "":
		return new("disk"), &problems.Disk
	case problems.Behind != "":
		return new("behind"), &problems.Behind
	case problems.Disputed != "":
		return new("disputed"), &problems.Disputed
	default:
		return nil, nil
	}
}

// RemoveMember takes a node out of the cluster.
func (s *Service) RemoveMember(ctx context.Context, request *api.RemoveMemberRequest) (*api.RemoveMemberResponse, error) {
	if err := service.Required("id", request.GetId()); err != nil {
		return nil, err
	}
	err := s.config.Cluster.Remove(ctx, request.GetId(), access.CallerOf(ctx).Stamp())
	return &api.RemoveMemberResponse{}, service.ClusterError(err)
}

// StepDown makes the leader pass the lead to another voter.
func (s *Service) StepDown(ctx context.Context, _ *api.StepDownRequest) (*api.StepDownResponse, error) {
	leader, err := s.config.Cluster.StepDown(ctx)
	if err == nil {
		service.Audit(ctx, s.config.Cluster, s.config.Logger, "member.step_down", leader+" leads now")
	}
	return &api.StepDownResponse{Leader: leader}, service.ClusterError(err)
}

// Diagnose reports on what this node depends on, whether it is ready or not.
func (s *Service) Diagnose(ctx context.Context, _ *api.DiagnoseRequest) (*api.DiagnoseResponse, error) {
	state := s.config.Cluster.State()
	reply := &api.DiagnoseResponse{
		Node: s.config.Cluster.ID(), Store: "memory", BusConnected: s.config.Bus.Connected(), BusEmbedded: s.config.NATS != nil,
		AppliedIndex: state.Index, StateHash: state.Hash, ForeignChecks: s.config.ForeignChecks(),
	}
	if s.config.NATS != nil {
		reply.BusPeers = service.Int32(s.config.NATS.Peers())
	}
	if err := s.diagnoseStore(ctx, reply); err != nil {
		reply.StoreError = err.Error()
	}
	if s.config.DiagnoseRedis != nil {
		s.config.DiagnoseRedis(ctx, reply)
	}
	return reply, nil
}

func (s *Service) diagnoseStore(ctx context.Context, reply *api.DiagnoseResponse) error {
	owner, err := s.config.Store.Owner(ctx)
	if err != nil {
		return err
	}
	reply.StoreOwner = owner
	silent, live, err := s.config.SilentShards(ctx)
	reply.SilentShards = silent
	reply.LiveShards = service.Int32(live)
	return err
}
