package iof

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
		p := &Pump{Emit: func(data []byte, continued bool, _ func()) {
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
	p := &Pump{From: r, Room: func() {}, Emit: func(data []byte, _ bool, _ func()) { got = append(got, string(data)) }}
	p.Finish()
	p.Run()
	require.Equal(t, []string{"one\n", "tw"}, got)
}

func TestLinesAreWholeThoughBuffersAreRecycled(t *testing.T) {
	lent := 0
	rapid.Check(t, func(t *rapid.T) {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		defer r.Close()
		defer w.Close()
		var want, got []byte
		p := &Pump{Emit: func(data []byte, _ bool, recycle func()) {
			require.True(t, bytes.HasSuffix(data, []byte("\n")))
			got = append(got, data...)
			if recycle != nil {
				clear(data)
				recycle()
				lent++
			}
		}}
		lengths := rapid.SampledFrom([]int{1, 100, headroom, headroom + 1, 3 * largeRead})
		for i, length := range rapid.SliceOfN(lengths, 1, 20).Draw(t, "lines") {
			want = append(want, bytes.Repeat(append(bytes.Repeat([]byte{'a' + byte(i)}, length), '\n'), 1+largeRead/length)...)
		}
		for rest := want; len(rest) > 0; {
			n, err := w.Write(rest[:min(len(rest), rapid.IntRange(largeRead/2, 2*largeRead).Draw(t, "write"))])
			require.NoError(t, err)
			require.Equal(t, n, p.read(r.Fd()))
			rest = rest[n:]
		}
		require.True(t, bytes.Equal(want, got))
	})
	require.Positive(t, lent)
}
