package output

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestLinesAreWholeHoweverWritesAreSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.SliceOf(rapid.SampledFrom([]byte("ab\n")))).Draw(t, "writes")
		var pieces [][]byte
		p := &Pump{Emit: func(data []byte, continued bool) {
			require.False(t, continued)
			pieces = append(pieces, data)
		}}
		for _, w := range writes {
			p.take(w)
		}
		for _, piece := range pieces {
			require.True(t, bytes.HasSuffix(piece, []byte("\n")))
		}
		p.flush()
		require.Equal(t, string(bytes.Join(writes, nil)), string(bytes.Join(pieces, nil)))
	})
}

func TestFinishLosesNothingAndDoesNotWaitForAStranger(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	_, err = w.WriteString("one\ntw")
	require.NoError(t, err)
	var got []string
	p := &Pump{From: r, Room: func() {}, Emit: func(data []byte, _ bool) { got = append(got, string(data)) }}
	p.Finish()
	p.Run()
	require.Equal(t, []string{"one\n", "tw"}, got)
}
