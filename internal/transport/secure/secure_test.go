package secure

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func key(t *testing.T, secret string) *Key {
	k, err := NewKey(secret)
	require.NoError(t, err)
	return k
}

func TestOnlyAPeerWithTheSecretGetsThrough(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	heard := make(chan string, 3)
	go key(t, "ours").Serve(listener, func(conn net.Conn) {
		defer conn.Close()
		words, _ := io.ReadAll(conn)
		heard <- string(words)
	})
	address := []string{listener.Addr().String()}

	_, err = key(t, "theirs").Dial(t.Context(), address)
	require.ErrorContains(t, err, "does not have this DVM's secret")

	// A stranger that does not care whom it has reached is refused by the other end.
	careless := key(t, "theirs")
	careless.config.VerifyConnection = nil
	conn, err := careless.Dial(t.Context(), address)
	require.NoError(t, err)
	_, _ = conn.Write([]byte("stranger"))
	_, err = conn.Read(make([]byte, 1))
	require.Error(t, err)
	conn.Close()

	conn, err = key(t, "ours").Dial(t.Context(), address)
	require.NoError(t, err)
	_, err = conn.Write([]byte("friend"))
	require.NoError(t, err)
	conn.Close()
	require.Equal(t, "friend", <-heard)
}

func TestAddressesFollowIncludeAndExclude(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	addresses, err := Addresses(listener, []string{"127.0.0.0/8"}, nil)
	require.NoError(t, err)
	require.Equal(t, []string{listener.Addr().String()}, addresses)
	_, err = Addresses(listener, nil, []string{"*"})
	require.ErrorContains(t, err, "prte_if_exclude")
	_, err = Listen("9-3")
	require.ErrorContains(t, err, "not a port or a range")
}

func TestAKeyFileMustBePrivateAndLongEnough(t *testing.T) {
	name := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(name, []byte("short\n"), 0o600))
	_, err := ReadSecret(name)
	require.ErrorContains(t, err, "shorter than 16 bytes")
	require.NoError(t, os.Chmod(name, 0o640))
	_, err = ReadSecret(name)
	require.ErrorContains(t, err, "chmod 600")
}
