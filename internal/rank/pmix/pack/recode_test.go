package pack

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var fenceForm = Form{Single(TypeCommand), ListOf(TypeProc), ListOf(TypeInfo)}

func TestRecodedFence(t *testing.T) {
	const one, sizeOne = "00000001", "000f" + "0000000000000001"
	compact, _ := hex.DecodeString(capturedFence)
	fixed, err := fenceForm.Recode(compact, Compact, Fixed)
	require.NoError(t, err)
	assert.Equal(t, one+"03"+
		one+sizeOne+one+"0000000c7370696b652d363231403100"+"fffffffe"+
		one+sizeOne+one+"0000000d706d69782e636f6c6c65637400"+"00000000"+"0001"+"01", hex.EncodeToString(fixed))
	back, err := fenceForm.Recode(fixed, Fixed, Compact)
	require.NoError(t, err)
	assert.Equal(t, compact, back)

	_, err = fenceForm.Recode(fixed[:len(fixed)-1], Fixed, Compact)
	assert.ErrorIs(t, err, errShort)
}

func TestTypesThatFixedLacksAreLeftOut(t *testing.T) {
	newer := KV("newer", Array(TypeEndpoint, []string{"a"}, func(w *Writer, s string) { w.Text(s).Text(s).Blob(nil) }))
	older := Infos{KV("status", Int(TypeStatus, -46)), KV("int", Int(TypeInt, -1)), KV("size", Uint(TypeSize, 1<<30))}
	pairs := func(first Infos, inner Info) []byte {
		return new(Writer).Pairs(first).Pairs(older).Pairs(Infos{KV("array", InfoArray(Infos{inner}))}).Bytes()
	}
	form := Form{PairRun()}
	fixed, err := form.Recode(pairs(Infos{newer}, newer), Compact, Fixed)
	require.NoError(t, err)
	back, err := form.Recode(fixed, Fixed, Compact)
	require.NoError(t, err)
	assert.Equal(t, pairs(nil, KV("newer", Value{})), back)
}

func TestRecodingRefusesEndlessNesting(t *testing.T) {
	message := append([]byte{0, 0, 0, 1}, bytes.Repeat([]byte{0, byte(TypeValue)}, 100)...)
	_, err := Form{Single(TypeValue)}.Recode(message, Fixed, Compact)
	assert.ErrorContains(t, err, "nested")
}

func FuzzRecode(f *testing.F) {
	compact, _ := hex.DecodeString(capturedFence)
	fixed, _ := fenceForm.Recode(compact, Compact, Fixed)
	f.Add(fixed)
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, form := range []Form{fenceForm, {ListOf(TypeApp), KeyList()}, {Repeated(Nested(TypeBuffer, PairRun()))}} {
			if compact, err := form.Recode(b, Fixed, Compact); err == nil {
				_, err = form.Recode(compact, Compact, Fixed)
				require.NoError(t, err)
			}
		}
	})
}
