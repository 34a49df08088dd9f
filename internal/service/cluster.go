package service

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// ClusterStatus answers also on a node that is not ready, since that is when it
// is needed most. New nodes find each other through it.
func (s *Service) ClusterStatus(ctx context.Context, request *api.ClusterStatusRequest) (*api.ClusterStatusResponse, error) {
	members := s.Cluster.Members()
	if !request.GetQuick() {
		members = s.Cluster.Status(ctx)
	}
	reply := &api.ClusterStatusResponse{
		Node: s.Cluster.ID(), Leader: s.Cluster.Leader(), ClusterId: s.Cluster.ClusterID(), RaftAddress: s.RaftAddress,
	}
	for _, member := range members {
		role := "spare"
		if member.ID == reply.GetLeader() {
			role = "leader"
		} else if member.Voter {
			role = "voter"
		}
		reply.Members = append(reply.Members, &api.Member{
			Id: member.ID, Address: member.HTTPAddress, GrpcAddress: member.GRPCAddress,
			Voter: member.Voter, Healthy: member.Healthy, Role: role, Lag: member.Lag, Version: member.Version,
		})
	}
	return reply, nil
}

// RemoveMember takes a node out of the cluster.
func (s *Service) RemoveMember(ctx context.Context, request *api.RemoveMemberRequest) (*api.RemoveMemberResponse, error) {
	if err := s.admit(need("id", request.GetId())); err != nil {
		return nil, err
	}
	return &api.RemoveMemberResponse{}, clusterError(s.Cluster.Remove(ctx, request.GetId(), access.CallerOf(ctx).Stamp()))
}

// StepDown makes the leader hand over.
func (s *Service) StepDown(ctx context.Context, _ *api.StepDownRequest) (*api.StepDownResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	leader, err := s.Cluster.StepDown(ctx)
	if err == nil {
		s.note(ctx, "member.step_down", leader+" leads now")
	}
	return &api.StepDownResponse{Leader: leader}, clusterError(err)
}

// Diagnose reports on what this node depends on, whether it is ready or not.
func (s *Service) Diagnose(ctx context.Context, _ *api.DiagnoseRequest) (*api.DiagnoseResponse, error) {
	state := s.Cluster.State()
	reply := &api.DiagnoseResponse{
		Node: s.Cluster.ID(), Store: "memory", BusConnected: s.Bus.Connected(), BusEmbedded: s.NATS != nil,
		AppliedIndex: state.Index, StateHash: state.Hash, ForeignChecks: s.foreignChecks.recent(),
	}
	if s.NATS != nil {
		reply.BusPeers = count32(s.NATS.Peers())
	}
	var err error
	if reply.StoreOwner, err = s.Store.Owner(ctx); err == nil {
		reply.SilentShards, err = s.listSilentShards(ctx)
		reply.LiveShards = count32(int(s.liveShards.Load()))
	}
	if s.EvictionPolicy != nil {
		reply.Store = "redis"
		if policy, err := s.EvictionPolicy(ctx); err == nil { // an ACL user may not be allowed to ask
			reply.EvictionPolicy = policy
		}
	}
	if err != nil {
		reply.StoreError = err.Error()
	}
	return reply, nil
}
