package secret_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func keyring(t *testing.T, secrets ...string) *secret.Keyring {
	t.Helper()
	k, err := secret.Parse(strings.Join(secrets, "\n"))
	testkit.Must(t, err)
	return k
}

// connect returns the side that dialled, once an echo has come back from the other.
func connect(t *testing.T, dial func(net.Conn) (net.Conn, error), server *secret.Keyring) (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	raw, err := net.Dial("tcp", listener.Addr().String())
	testkit.Must(t, err)
	accepted, err := listener.Accept()
	testkit.Must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = raw.Close(), accepted.Close() })
	go func() {
		if conn, err := server.Server(t.Context(), accepted); err == nil {
			_, _ = io.Copy(conn, conn)
		}
	}()
	conn, err := dial(raw)
	if err != nil {
		return nil, err
	}
	return conn, echo(conn)
}

func echo(conn net.Conn) error {
	_, _ = conn.Write([]byte{1}) // the read gives the cause
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func as(t *testing.T, client *secret.Keyring) func(net.Conn) (net.Conn, error) {
	return func(raw net.Conn) (net.Conn, error) { return client.Client(t.Context(), raw) }
}

func TestEachSideMustAcceptWhatTheOtherPresents(t *testing.T) {
	a, b := secret.New(), secret.New()
	for _, c := range []struct {
		client, server []string
		want           error
	}{
		{[]string{a}, []string{a}, nil},
		{[]string{a}, []string{a, b}, nil},
		{[]string{b, a}, []string{a, b}, nil},
		{[]string{a}, []string{b}, secret.MismatchError("it has another cluster secret")},
		{[]string{a}, []string{b, a}, secret.MismatchError("it has another cluster secret")},
		{[]string{b, a}, []string{a}, secret.MismatchError("it does not accept this cluster secret")},
	} {
		if _, err := connect(t, as(t, keyring(t, c.client...)), keyring(t, c.server...)); !errors.Is(err, c.want) {
			t.Errorf("%d secrets to %d: got %v, want %v", len(c.client), len(c.server), err, c.want)
		}
	}
}

func TestOnlyAWithdrawnSecretEndsItsConnections(t *testing.T) {
	a, b := secret.New(), secret.New()
	server := keyring(t, a, b)
	underA, errA := connect(t, as(t, keyring(t, a, b)), server)
	underB, errB := connect(t, as(t, keyring(t, b, a)), server)
	withdrawn, err := server.Update(b)
	testkit.Must(t, errors.Join(errA, errB, err))
	if withdrawn != 1 {
		t.Errorf("%d were withdrawn", withdrawn)
	}
	if _, err := underA.Read(make([]byte, 1)); err == nil {
		t.Error("the connection under the old secret goes on")
	}
	testkit.Must(t, echo(underB))
}

func TestAWrongClockDoesNotMatter(t *testing.T) {
	k := keyring(t, secret.New())
	for _, year := range []int{1970, 2200} {
		config := k.Config().Clone()
		config.Time = func() time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
		conn, err := connect(t, func(raw net.Conn) (net.Conn, error) { return tls.Client(raw, config), nil }, k)
		if err != nil || conn.(*tls.Conn).ConnectionState().Version != tls.VersionTLS13 {
			t.Errorf("in %d: %v", year, err)
		}
	}
}

func TestSecretFiles(t *testing.T) {
	good := secret.New()
	wide := "\xff\xfe" + strings.Join(strings.Split(good+"\r\n", ""), "\x00") + "\x00"
	for text, want := range map[string]string{
		"# rotated in May\r\n\r\n  " + good + " \r\n": "", "\uFEFF" + good: "", wide: "",
		"": "is empty", "# nothing": "holds no secret", strings.Repeat(good+"\n", 5): "the limit is 4",
		good + "\nhunter2": "line 2 is too weak", strings.Repeat("ab", 40): "too weak", strings.Repeat("0123456789", 5): "too weak",
		"correct horse battery staple and more words": "too weak",
	} {
		path := filepath.Join(t.TempDir(), "file")
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		loaded, err := secret.Load(path)
		if err == nil {
			_, err = connect(t, as(t, loaded), keyring(t, good))
		}
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
