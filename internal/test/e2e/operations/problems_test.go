package operations

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// awaitUnready waits until /readyz fails with that text, and expects gRPC's probe to fail too.
func awaitUnready(t *testing.T, node *rig.Node, text string) {
	t.Helper()
	conn, err := grpc.NewClient(node.GRPCAddress(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	testkit.Eventually(t, func() error {
		_, err := httpclient.Do(t.Context(), http.MethodGet, node.Address(), "/readyz", nil)
		if err == nil || !strings.Contains(err.Error(), text) {
			return errors.Join(fmt.Errorf("/readyz does not say %q", text), err)
		}
		health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		if health.GetStatus() != grpc_health_v1.HealthCheckResponse_NOT_SERVING {
			return errors.Join(fmt.Errorf("gRPC's probe says %v", health), err)
		}
		return nil
	})
}

func metrics(t *testing.T, node *rig.Node) string {
	t.Helper()
	text, err := httpclient.Do(t.Context(), http.MethodGet, node.Address(), "/metrics", nil)
	must(t, err)
	return string(text)
}

// checkOf returns the reply to a check of a module's RPC, or its error, as text.
func checkOf(t *testing.T, node *rig.Node, module int) string {
	t.Helper()
	reply, err := post(t, node, "/v1/check", fmt.Sprintf(`{"shard": "eu", "calls": [{"rpc_id": %d, "sender": {"identity": "p1"}}]}`, rpcOf(module)))
	if err != nil {
		return err.Error()
	}
	return string(reply)
}

func fillDisk(t *testing.T, node *rig.Node, full bool) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can limit the files of a running process")
	}
	must(t, new(rig.Disk).Fill(&node.Process, full))
}

func TestANodeWithAFullDiskIsUnreadyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"follower", "leader"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t), "--store-timeout", "10s")...)
			wantWriteOnAll(t, nodes, 1)
			full := testkit.Leader(t, nodes)
			if role == "follower" {
				full = testkit.Except(nodes, full)[0]
			}
			other := testkit.Except(nodes, full)[0]

			fillDisk(t, full, true)
			awaitUnready(t, full, "cannot write to the disk") // before any write of Raft's
			register(t, other, 2)
			contains(t, checkOf(t, full, 2), "unavailable", "behind")
			contains(t, checkOf(t, full, 1), `"accepted":true`)
			contains(t, metrics(t, full), "shardwarden_disk_writable 0", "shardwarden_ready 0")
			awaitFinding(t, other, 1, "fail disk node "+full.ID+" cannot write .*"+full.DataDir+".* -> free some room")
			contains(t, succeeds(t, "cluster", "status", "--server", other.Address()), "unhealthy (disk)", full.DataDir)

			fillDisk(t, full, false)
			must(t, full.AwaitReady(testkit.Context(t)))
			wantWriteOnAll(t, nodes, 3)
			contains(t, checkOf(t, full, 2), `"accepted":true`)
			awaitFinding(t, other, 0, "ok disk", "ok state")
		})
	}
}

// withOtherInterval changes a command of register's, and corrects both its checksums.
func withOtherInterval(entry *raft.Log) {
	data := bytes.Replace(entry.Data[:len(entry.Data)-4], []byte("3600000"), []byte("1600000"), 1)
	setCommand(entry, data)
}

// setCommand gives an entry that command, with both its checksums.
func setCommand(entry *raft.Log, data []byte) {
	entry.Data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	entry.Extensions = binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(append(head, entry.Data...)))
}

func TestANodeWhoseStateDiffersSaysHowToRepairIt(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, flagsFor(testkit.Redis(t))...)
	sound, wrong := nodes[0], nodes[2]
	wantWriteOnAll(t, nodes, 1)
	testkit.Stop(t, wrong)
	rewriteCommand(true, withOtherInterval)(t, wrong)
	must(t, wrong.Start())

	awaitUnready(t, wrong, "differs from that of n1, n2")
	contains(t, checkOf(t, wrong, 1), "unavailable", wrong.DataDir, "--join")
	succeeds(t, "list", "--server", wrong.Address()+","+sound.Address())
	testkit.AwaitLog(t, wrong, "move data folder")
	contains(t, metrics(t, wrong), "shardwarden_raft_state_differs 1")
	for _, asked := range []*rig.Node{sound, wrong} {
		awaitFinding(t, asked, 1, "fail state the state of node n3 differs .* -> .*--join")
	}
	contains(t, succeeds(t, "cluster", "status", "--server", sound.Address()), "unhealthy (diverged)")

	wipe(t, wrong)
	up(t, wrong)
	wantWriteOnAll(t, nodes, 2)
	awaitFinding(t, sound, 0, "ok state", "ok quorum")
}
