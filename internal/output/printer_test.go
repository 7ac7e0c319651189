package output

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
)

type recorder struct {
	bytes.Buffer
	writes [][]byte
	err    error
}

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, p)
	if r.err != nil {
		return 0, r.err
	}
	return r.Buffer.Write(p)
}

func printed(rank int, stream api.Stream, continued bool, text string) *api.Output {
	return &api.Output{Job: "dvm@1", Rank: rank, Stream: stream, Continued: continued, Data: []byte(text)}
}

func TestPrinterBatchesSmallPiecesAndPassesLargeOnesOn(t *testing.T) {
	var out recorder
	p := NewPrinter(api.Style{}, "", &out, nil, false)
	large := printed(0, api.Stdout, false, strings.Repeat("x", directSize))
	for _, o := range []*api.Output{printed(0, api.Stdout, false, "a\n"), printed(1, api.Stdout, false, "b"), large} {
		require.NoError(t, p.Print(o))
	}
	assert.Equal(t, "a\nb"+string(large.Data), out.String())
	require.Len(t, out.writes, 2)
	assert.Same(t, &large.Data[0], &out.writes[1][0])
}

func TestPrinterPutsNoTextUnderAnothersTag(t *testing.T) {
	var both recorder
	p := NewPrinter(api.Style{Tag: api.TagRank}, "", &both, &both, true)
	for _, o := range []*api.Output{
		printed(0, api.Stdout, false, "a"), printed(0, api.Stdout, true, "b"), printed(1, api.Stderr, false, "c\n"),
		printed(0, api.Stdout, true, "d\ne"),
	} {
		require.NoError(t, p.Print(o))
	}
	require.NoError(t, p.Close())
	assert.Equal(t, "[0]<stdout>: ab\n[1]<stderr>: c\n[0]<stdout>: d\n[0]<stdout>: e", both.String())
	require.NoError(t, p.Interrupt())
	assert.True(t, strings.HasSuffix(both.String(), "e\n"))
}

func TestPrinterWrapsXML(t *testing.T) {
	var out recorder
	p := NewPrinter(api.Style{XML: true}, "prterun", &out, nil, false)
	require.NoError(t, p.Print(printed(2, api.Stderr, false, "a\n")))
	require.NoError(t, p.Close())
	assert.Equal(t, "<prterun>\n<stderr rank=\"2\">a&#010;</stderr>\n</prterun>\n", out.String())
}

func TestPrinterRemembersAFailedWrite(t *testing.T) {
	out := recorder{err: errors.New("full")}
	p := NewPrinter(api.Style{}, "", &out, &out, false)
	require.NoError(t, p.Print(printed(0, api.Stdout, false, "a\n")))
	assert.Equal(t, out.err, p.Print(printed(0, api.Stderr, false, "b\n")))
	assert.Equal(t, out.err, p.Close())
	assert.Len(t, out.writes, 1)
}
