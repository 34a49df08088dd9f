package cluster

import (
	"errors"
	"io"
)

// A greeting opens every connection between nodes, inside TLS if there is a secret. On
// the wire it is the kind, and then the two strings, each after a length byte. The other
// side answers with one byte if it is the addressee, and otherwise hangs up.
//
// So a node is never mistaken for another that had its address before, and a wiped node
// takes no part in Raft until it has joined again.
type greeting struct {
	kind byte
	from string // the sender's id
	to   string // an addressee, or anyNode
}

// The kinds of connection.
const (
	kindRaft = 'R'
	kindPeer = 'P' // the operations of peers.go
	// kindTLS is the first byte of a TLS handshake, which a node without a secret reads
	// instead of a greeting.
	kindTLS = 0x16
)

// The answers to a greeting. The last two let the sender say why a node with a secret
// and one without cannot talk.
const (
	answerAccepted    = 1
	answerNeedsSecret = 2
	answerNoSecret    = "no cluster secret here\n" //nolint:gosec // a message, not a secret
)

// anyNode addresses whichever node listens. A Raft connection may not use it.
const anyNode = ""

const handshakeTimeout = 2 * peerTimeout

var errNeedsSecret = errors.New("it has a cluster secret, and this node has none")

func addressee(clusterID, nodeID string) string {
	return clusterID + "/" + nodeID
}

// send writes the greeting, and returns nil if it is accepted.
func (g greeting) send(conn io.ReadWriter) error {
	message := []byte{g.kind}
	for _, text := range []string{g.from, g.to} {
		message = append(message, byte(len(text))) //nolint:gosec // validID keeps it short
		message = append(message, text...)
	}
	if _, err := conn.Write(message); err != nil {
		return err
	}
	answer, err := readByte(conn)
	if err != nil {
		return err
	}
	switch answer {
	case answerAccepted:
		return nil
	case answerNeedsSecret:
		return errNeedsSecret
	default:
		return errors.New("the greeting was not accepted")
	}
}

// readGreeting returns the kind even with an error.
func readGreeting(conn io.Reader) (g greeting, err error) {
	g.kind, err = readByte(conn)
	if err != nil || (g.kind != kindRaft && g.kind != kindPeer) {
		return g, errors.New("not a greeting")
	}
	g.from, err = readString(conn)
	if err != nil {
		return g, err
	}
	g.to, err = readString(conn)
	return g, err
}

func readByte(conn io.Reader) (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(conn, one[:])
	return one[0], err
}

func readString(conn io.Reader) (string, error) {
	length, err := readByte(conn)
	if err != nil {
		return "", err
	}
	text := make([]byte, length)
	_, err = io.ReadFull(conn, text)
	return string(text), err
}
