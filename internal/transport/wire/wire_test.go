package wire

import (
	"bytes"
	"encoding/hex"
	"io"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
)

func allKinds() []kind { return slices.Concat(hopKinds(), daemonKinds(), toolKinds(), exchangeKinds()) }

func TestEveryKindHasItsOwnNameAndSurvivesAFrame(t *testing.T) {
	require.Len(t, kinds().types, len(allKinds()))
	for _, k := range allKinds() {
		frame, err := AppendFrame(nil, k.sample)
		require.NoError(t, err, k.name)
		back, err := (&Reader{From: bytes.NewReader(frame)}).Read()
		require.NoError(t, err, k.name)
		require.Equal(t, reflect.TypeOf(k.sample), reflect.TypeOf(back))
	}
}

// These bytes are what a tool of protocol version 1 sends. They must go on meaning
// the same.
func TestTheFirstToolsRequestStillDecodes(t *testing.T) {
	data, err := hex.DecodeString("92a463616c6c82a2494407a75265717565737492a5737061776e81a45370656382a4417070739182" +
		"a7436f6d6d616e6491a474727565a550726f637304a55175657565c3")
	require.NoError(t, err)
	m, err := Decode(data)
	require.NoError(t, err)
	spec := &api.Spec{Apps: []api.App{{Command: []string{"true"}, Procs: 4}}, Queue: true}
	require.Equal(t, &Call{ID: 7, Request: Any{&Spawn{Spec: spec}}}, m)
}

func TestWhatALaterVersionAddsIsPassedOver(t *testing.T) {
	m, err := Decode([]byte("\x92\xa6cancel\x82\xa3New\x91\x01\xa2ID\x05"))
	require.NoError(t, err)
	require.Equal(t, &Cancel{ID: 5}, m)
	m, err = Decode([]byte("\x92\xa5novel\x80"))
	require.NoError(t, err)
	require.Equal(t, &Unknown{Name: "novel"}, m)
}

func TestAFramePastALimitIsRefusedAtLittleCost(t *testing.T) {
	framed := func(body string) string { return string([]byte{0, 0, byte(len(body) >> 8), byte(len(body))}) + body }
	for input, want := range map[string]string{
		"\xff\xff\xff\xff":                      "over the limit",
		"\x3f\xff\xff\xffonly a little follows": io.ErrUnexpectedEOF.Error(),
		framed("\x92\xa6cancel\x81\xa1x" + string(bytes.Repeat([]byte{0x91}, 5000)) + "\x00"): "nested more than",
		framed("\x92\xa3map\x81\xa5Ranks\xdd\x7f\xff\xff\xff"):                                io.ErrUnexpectedEOF.Error(),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := (&Reader{From: bytes.NewReader([]byte(input))}).Read()
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, want)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
	}
}

func FuzzDecode(f *testing.F) {
	for _, k := range allKinds() {
		data, err := Append(nil, k.sample)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		require.True(t, (m == nil) != (err == nil))
	})
}
