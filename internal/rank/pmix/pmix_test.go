package pmix

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

func TestTheKernelNamesTheOwner(t *testing.T) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	c, err := net.Dial("tcp4", l.Addr().String())
	require.NoError(t, err)
	defer c.Close()
	from := c.LocalAddr().(*net.TCPAddr)
	to := c.RemoteAddr().(*net.TCPAddr)

	uid, err := ownerByProc(from, to)
	require.NoError(t, err)
	assert.EqualValues(t, os.Geteuid(), uid)
	if uid, err := ownerByNetlink(from, to); err == nil { // not every kernel has it
		assert.EqualValues(t, os.Geteuid(), uid)
	}
	// A listener is not the far end of anything.
	nobody := &net.TCPAddr{IP: from.IP, Port: 1}
	for _, owner := range []func(from, to *net.TCPAddr) (uint32, error){ownerByProc, ownerByNetlink} {
		_, err := owner(to, nobody)
		assert.Error(t, err)
	}
}

func FuzzHello(f *testing.F) {
	f.Add([]byte("native\x00\x00\x00\x00\x00\x00job\x00\x00\x00\x00\x015.0.8\x00v41\x00\x01hash\x00"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if h, err := parseHello(b); err == nil && h.checkDialect() == nil {
			require.LessOrEqual(t, len(h.name.Job), maxNamespace)
		}
	})
}

func TestAValueOfUnknownTypeIsPassedOnWhole(t *testing.T) {
	run := new(pack.Writer).Pairs(pack.Infos{
		pack.KV("known", u32(1)), pack.KV("strange", pack.Value{Type: 499, Payload: []byte{1, 2}}), pack.KV("after", u32(2)),
	}).Bytes()
	entries := splitEntries(pack.NewReader(run))
	require.Len(t, entries, 2)
	var again pack.Writer
	writeEntries(&again, entries)
	assert.Equal(t, run, again.Bytes())
}

func TestAnArrayWithoutATypeHidesNoLaterKey(t *testing.T) {
	for release, empty := range map[string][]byte{"5.0.8": {0, 0}, "6.1.0": {0}} {
		run := new(pack.Writer).Pairs(pack.Infos{
			pack.KV("empty", pack.Value{Type: pack.TypeArray, Payload: empty}), pack.KV("after", u32(2)),
		}).Bytes()
		entries := splitEntries(parseVersion(release).reader(run))
		require.Len(t, entries, 2, release)
		assert.Equal(t, entryOf("after", u32(2)), entries[1], release)
	}
}

func TestClaims(t *testing.T) {
	claim, err := claimOf(pack.Infos{
		pack.KV("pmix.alloc.nnodes", pack.Uint(pack.TypeUint64, 2)), pack.KV("pmix.alloc.share", pack.Bool(true)),
		pack.KV("pmix.alloc.inhrt", pack.Value{Type: pack.TypeAllocInherit, Payload: []byte{2}}),
		pack.KV("pmix.alloc.tgt", pack.Text("dvm@1")),
		pack.KV("pmix.alloc.time", pack.Text("1:02:03")), pack.KV("pmix.alloc.wtmo", u32(5)),
	})
	require.NoError(t, err)
	assert.Equal(t, api.Claim{
		Nodes: 2, Share: true, Inherit: api.InheritChild, Owner: "dvm@1", Time: 3723 * time.Second, Warn: 5 * time.Second,
	}, claim)
	for _, bad := range []string{"1::2", "-1", "1:1:1:1:1:1", "4000000000:0:0:0:0", "soon"} {
		_, err := parseTime(bad)
		assert.ErrorContains(t, err, bad)
	}
}
