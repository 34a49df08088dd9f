package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

// A port is one of a node's five ports. Its value is its default offset from the HTTP port.
type port int

const (
	httpPort port = iota
	grpcPort
	raftPort
	natsPort
	routePort
)

var portFlags = [...]string{"--listen", "--grpc-listen", "--raft-listen", "--nats-listen", "--nats-route-listen"}

// listenAddress resolves where to listen, and refuses a public address without a secret.
func (c *Config) listenAddress(which port) (*net.TCPAddr, error) {
	address := [...]string{c.Listen, c.GRPCListen, c.RaftListen, c.NATSListen, c.RouteListen}[which]
	isDefault := address == ""
	resolved, err := net.ResolveTCPAddr("tcp", cmp.Or(address, c.Listen))
	if err != nil {
		return nil, fmt.Errorf("%s must be host:port: %w", portFlags[which], err)
	}
	if isDefault && resolved.Port != 0 {
		resolved.Port += int(which)
	}
	if !resolved.IP.IsLoopback() && !c.Insecure && c.SecretFile == "" {
		return nil, fmt.Errorf("%s %s is not a loopback address, so it needs a cluster secret: make one with \"shardwarden init\" "+
			"and pass its --config or --secret-file, or add --insecure to let anyone who reaches it control the cluster",
			portFlags[which], cmp.Or(address, c.Listen))
	}
	return resolved, nil
}

func (c *Config) listen(ctx context.Context, which port) (net.Listener, error) {
	address, err := c.listenAddress(which)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if errors.Is(err, errAddressInUse) {
		return nil, fmt.Errorf("cannot listen on %s: address already in use; choose another with %s", address, portFlags[which])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", portFlags[which], err)
	}
	return listener, nil
}

// advertised returns how others reach a listener. If --advertise names another
// HTTP port, all ports are shifted by the same amount.
func (c *Config) advertised(bound, http net.Addr) (string, error) {
	address, _ := bound.(*net.TCPAddr)
	host := address.IP.String()
	number := address.Port
	if address.IP.IsUnspecified() {
		host = ownAddress()
	}
	if c.Advertise == "" {
		return net.JoinHostPort(host, strconv.Itoa(number)), nil
	}
	host, outside, err := net.SplitHostPort(c.Advertise)
	if err != nil {
		host = strings.Trim(c.Advertise, "[]")
	} else {
		outsidePort, err := strconv.ParseUint(outside, 10, 16)
		if err != nil {
			return "", fmt.Errorf("--advertise %s must be a host, or host:port", c.Advertise)
		}
		inside, _ := http.(*net.TCPAddr)
		number += int(outsidePort) - inside.Port
		if number < 1 || number > math.MaxUint16 {
			return "", fmt.Errorf("--advertise %s moves port %d to %d, which is no port", c.Advertise, address.Port, number)
		}
	}
	if host == "" || net.ParseIP(host).IsUnspecified() || strings.Contains(host, "/") {
		return "", fmt.Errorf("--advertise %s must name a host that others can reach", c.Advertise)
	}
	return net.JoinHostPort(host, strconv.Itoa(number)), nil
}

// ownAddress guesses where a node that listens everywhere can be reached.
func ownAddress() string {
	addresses, _ := net.InterfaceAddrs() // loopback will do for a lone node
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "127.0.0.1"
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// defaultID returns a node id that differs between hosts, and between nodes on one host.
func defaultID(http net.Addr) string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(notInID.ReplaceAllString(host, ""), ".")
	host = cmp.Or(strings.TrimLeft(host, "_-"), "node")
	if _, number, _ := net.SplitHostPort(http.String()); number != httpclient.DefaultPort {
		return host + "-" + number
	}
	return host
}
