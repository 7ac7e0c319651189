package pack

import (
	"bytes"
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A fence that Open MPI 5 sent.
const capturedFence = "0203" + "020102187370696b652d363231403100feffffff0f" + "0201021a706d69782e636f6c6c65637400000101"

func TestCapturedFence(t *testing.T) {
	body, _ := hex.DecodeString(capturedFence)
	r := NewReader(body)
	command := r.One().Byte()
	procs := r.Procs()
	infos := r.Infos()
	require.NoError(t, r.Err())
	assert.False(t, r.More())
	assert.Equal(t, []Proc{{"spike-621@1", RankWildcard}}, procs)
	assert.True(t, infos.Flag("pmix.collect"))
	assert.Equal(t, body, new(Writer).One().Byte(command).Procs(procs).Infos(infos).Bytes())
}

func TestIntegers(t *testing.T) {
	assert.Equal(t, []byte{0, 1, 2, 0x5b}, new(Writer).Int(0).Int(-1).Int(1).Int(-46).Bytes())
	assert.Equal(t, bytes.Repeat([]byte{0xff}, 9), new(Writer).Uint(math.MaxUint64).Bytes())
	rapid.Check(t, func(t *rapid.T) {
		u := rapid.Uint64().Draw(t, "u")
		i := rapid.Int64().Draw(t, "i")
		r := NewReader(new(Writer).Uint(u).Int(i).Bytes())
		require.Equal(t, u, r.Uint())
		require.Equal(t, i, r.Int())
		require.False(t, r.More())
	})
}

func TestValuesSurviveNesting(t *testing.T) {
	procs := []Proc{{"a", 0}, {"b", RankWildcard}}
	inner := Infos{
		KV("text", Text("x")), KV("n", Int(TypeStatus, -46)), KV("procs", ProcArray(procs)), KV("bare", Value{}),
	}
	r := NewReader(new(Writer).Value(InfoArray(inner)).Bytes())
	got := r.Value().Infos()
	require.NoError(t, r.Err())
	assert.Equal(t, "x", got.Text("text"))
	n, _ := got.Int("n")
	assert.EqualValues(t, -46, n)
	assert.Equal(t, procs, got[2].Value.Procs())
	assert.True(t, got.Flag("bare"))
	assert.False(t, got.Flag("absent"))
	_, isNumber := got.Int("text")
	assert.False(t, isNumber)
}

func TestBadValuesAreNamed(t *testing.T) {
	for want, body := range map[string][]byte{
		"unknown data type 56": {56, 0},
		"ends too soon":        new(Writer).Uint(uint64(TypeArray)).Uint(uint64(TypeBool)).Uint(1 << 60).Bytes(),
		"nested":               bytes.Repeat([]byte{21}, 100),
	} {
		r := NewReader(body)
		r.Value()
		assert.ErrorContains(t, r.Err(), want)
	}
}

func FuzzReader(f *testing.F) {
	body, _ := hex.DecodeString(capturedFence)
	f.Add(body[23:])
	f.Fuzz(func(t *testing.T, b []byte) {
		List(NewReader(b), (*Reader).App)
		List(NewReader(b), (*Reader).Query)
		list := NewReader(b).Infos()
		again := NewReader(new(Writer).Infos(list).Bytes())
		require.Equal(t, list, again.Infos())
		for _, i := range list {
			i.Value.Int()
			i.Value.Procs()
			i.Value.Infos()
			i.Value.Envar()
		}
	})
}
