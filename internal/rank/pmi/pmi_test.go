package pmi

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

func TestParse1(t *testing.T) {
	for text, want := range map[string]message{
		"cmd=put  key=a value=b=c d \n":                 {{"cmd", "put"}, {"key", "a"}, {"value", "b=c d"}},
		"cmd=lookup_name service=a\\ b\n":               {{"cmd", "lookup_name"}, {"service", "a\\ b"}},
		"mcmd=spawn\narg1=two words\narg2=\\\nendcmd\n": {{"mcmd", "spawn"}, {"arg1", "two words"}, {"arg2", "\\"}},
	} {
		got, n, err := parse1([]byte(text + "cmd=next"))
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Len(t, text, n)
		_, n, err = parse1([]byte(text[:len(text)-1]))
		assert.NoError(t, err)
		assert.Zero(t, n, "an incomplete request")
	}
	_, _, err := parse1(bytes.Repeat([]byte("c"), maxMessage+1))
	assert.ErrorIs(t, err, errTooLong)
}

func TestParse2TakesEitherPadding(t *testing.T) {
	for _, length := range []string{"14    ", "    14"} {
		got, n, err := parse2([]byte(length + "cmd=x;v=a;;bc;more"))
		require.NoError(t, err)
		assert.Equal(t, message{{"cmd", "x"}, {"v", "a;bc"}}, got)
		assert.Equal(t, 20, n)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("cmd=put key=a value=b\n"))
	f.Add([]byte("    14cmd=x;v=a;;bc;"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, parse := range []func([]byte) (message, int, error){parse1, parse2} {
			m, n, _ := parse(data)
			require.LessOrEqual(t, n, len(data))
			require.Equal(t, n > 0, len(m) > 0)
			spawnBlocks2(m)
		}
	})
}

func TestBothVersionsSpawnAlike(t *testing.T) {
	parent := &wire.Launch{Spec: &api.Spec{Dir: "/home", Env: []string{"A=b"}, Apps: []api.App{{Procs: 1}}}}
	c := &session{Server: &Server{job: store.New(store.Config{}).AddJob(parent)}}
	want := api.Spec{
		Joined: true, Dir: "/home", Env: []string{"A=b"}, Preput: map[string]string{"port": "p"},
		Apps: []api.App{{Command: []string{"one", "x y", "z"}, Procs: 1}, {Command: []string{"two"}, Procs: 2, Dir: "/tmp"}},
	}
	var blocks []message
	for _, text := range []string{
		"mcmd=spawn\nnprocs=1\nexecname=one\narg1=x y\narg2=z\npreput_key_0=port\npreput_val_0=p\nendcmd\n",
		"mcmd=spawn\nexecname=two\nnprocs=2\ninfo_key_0=wdir\ninfo_val_0=/tmp\ninfo_key_1=unknown\nendcmd\n",
	} {
		m, _, _ := parse1([]byte(text))
		blocks = append(blocks, m)
	}
	r, err := c.request(blocks, keys1)
	require.NoError(t, err)
	assert.Equal(t, want, r.Spec)

	text := "cmd=spawn;ppkey0=port;ppval0=p;subcmd=one;maxprocs=1;argv0=x y;argv1=z;" +
		"subcmd=two;maxprocs=2;infokey0=wdir;infoval0=/tmp;"
	m, _, _ := parse2(fmt.Appendf(nil, "%6d%s", len(text), text))
	r, err = c.request(spawnBlocks2(m), keys2)
	require.NoError(t, err)
	assert.Equal(t, want, r.Spec)
}

func layout(size int, nodeOf func(rank int) int) *wire.Layout {
	l := &wire.Layout{Size: size}
	for rank := range size {
		if nodeOf(rank) == len(l.Shares) {
			l.Shares = append(l.Shares, wire.Share{})
		}
	}
	l.Deal(size, nodeOf)
	return l
}

func TestProcessMapping(t *testing.T) {
	for want, l := range map[string]*wire.Layout{
		"(vector,(0,1,1))":         layout(1, func(int) int { return 0 }),
		"(vector,(0,2,2))":         layout(4, func(r int) int { return r / 2 }),
		"(vector,(0,2,1),(0,2,1))": layout(4, func(r int) int { return r % 2 }),
		"(vector,(0,2,2),(2,2,4))": layout(12, func(r int) int { return min(r/2, 1+r/4) }),
		"(vector,(0,1000,100))":    layout(100_000, func(r int) int { return r / 100 }),
		"(vector,(0,1000,1))":      layout(99_999, func(r int) int { return r % 1000 }), // too long unless it repeats
		"":                         layout(999, func(r int) int { return r/3*2 + min(r%3, 1) }),
	} {
		assert.Equal(t, want, processMapping(l))
	}
}
