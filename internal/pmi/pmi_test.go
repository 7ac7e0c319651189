package pmi

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/wire"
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

func layout(size int, nodeOf func(rank int) int) *wire.Layout {
	l := &wire.Layout{Size: size}
	for rank := range size {
		if nodeOf(rank) == len(l.Shares) {
			l.Shares = append(l.Shares, wire.Share{})
		}
		l.Shares[nodeOf(rank)].Add(rank)
	}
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
