package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func accepted(number uint32, env ...string) fact.Fact {
	info := api.JobInfo{ID: fmt.Sprint("dvm@", number), State: api.JobWaiting, Submitted: &noon}
	spec := &api.Spec{Env: env, Apps: []api.App{{Command: []string{"true"}}}}
	return fact.Fact{Accepted: &fact.Accepted{Number: number, Info: info, Spec: spec}}
}

func ended(number uint32) fact.Fact {
	info := api.JobInfo{ID: fmt.Sprint("dvm@", number), State: api.JobEnded, Exit: new(0), Submitted: &noon, Ended: &noon}
	return fact.Fact{Ended: &fact.Ended{Number: number, Info: info}}
}

// hold takes the journal in a folder, and begins a log.
func hold(t *testing.T, path string) (*Dir, *Lease, *Writer) {
	dir, err := MakeDir(path)
	require.NoError(t, err)
	t.Cleanup(dir.Close)
	lease, err := Acquire(path, "here")
	require.NoError(t, err)
	c, err := Read(dir)
	require.NoError(t, err)
	w := c.Writer(dir, lease.Epoch)
	require.NoError(t, w.Compact(Running{Checkpoint: []byte("state")}))
	return dir, lease, w
}

// twoRecords returns a sealed log with a job in each, and where each ends.
func twoRecords(t *testing.T) (log []byte, ends []int) {
	dir, lease, w := hold(t, filepath.Join(t.TempDir(), "j"))
	defer lease.Release()
	for number := range uint32(2) {
		ends = append(ends, int(w.size))
		require.NoError(t, w.Append([]fact.Fact{accepted(number+1, "A=1")}, []byte("inputs")))
	}
	ends = append(ends, int(w.size))
	w.Seal()
	log, err := dir.Read("log.1")
	require.NoError(t, err)
	return log, ends
}

func TestATearAtAnyByteDropsOnlyThatRecord(t *testing.T) {
	log, ends := twoRecords(t)
	for cut := ends[0]; cut <= len(log); cut++ {
		for _, rest := range [][]byte{nil, make([]byte, 100)} { // A crash may leave zeros where data was due.
			var c Contents
			require.NoError(t, c.take(append(log[:cut:cut], rest...)))
			want := 0
			for want < 2 && cut >= ends[want+1] {
				want++
			}
			require.Len(t, c.Live, want, "cut at %d", cut)
			require.Len(t, c.Inputs, want)
		}
	}
}

func TestDamageAtAnyOtherByteIsRefused(t *testing.T) {
	log, ends := twoRecords(t)
	for i := range ends[2] {
		log[i] ^= 0x10
		require.Error(t, new(Contents).take(log), "byte %d", i)
		log[i] ^= 0x10
	}
}

func TestEqualEnvironmentsAreWrittenOnce(t *testing.T) {
	log, _ := twoRecords(t)
	require.Equal(t, 1, bytes.Count(log, []byte("A=1")))
	var c Contents
	require.NoError(t, c.take(log))
	require.Equal(t, []string{"A=1"}, c.Live[2].Spec.Env)
}

func TestTheLogDoesNotGrowWithTheHistory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "j")
	var number uint32
	var sizes []int64
	for range 3 {
		_, lease, w := hold(t, path)
		for range 2 {
			for range factsKept {
				number++
				w.Defer([]fact.Fact{accepted(number), ended(number)})
			}
			require.NoError(t, w.Compact(Running{}))
		}
		sizes = append(sizes, w.size)
		lease.Release()
	}
	require.Less(t, sizes[2], sizes[0]*21/20)
	next := uint32(1)
	_, err := Recount(path, func(f fact.Fact) {
		require.Equal(t, next, f.Ended.Number)
		next++
	})
	require.NoError(t, err)
	require.Equal(t, number+1, next)

	require.NoError(t, os.Truncate(filepath.Join(path, "history.2"), 5000))
	_, err = Recount(path, func(fact.Fact) {})
	require.ErrorContains(t, err, "history.2 is damaged")
}

func TestAWriterThatWasReplacedWritesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "j")
	_, lease, old := hold(t, path)
	_, err := Acquire(path, "elsewhere")
	require.ErrorContains(t, err, "is in use by the prte on here")
	lease.Release()
	dir, lease, _ := hold(t, path)
	defer lease.Release()
	require.ErrorIs(t, old.Append([]fact.Fact{accepted(1)}, nil), ErrReplaced)
	require.ErrorIs(t, old.Sync(), ErrReplaced)
	require.ErrorIs(t, old.Compact(Running{}), ErrReplaced)
	require.ErrorIs(t, old.Abandon(), ErrReplaced)
	names, err := dir.List()
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"holder.2", "log.2"}, names)
}

func FuzzRecord(f *testing.F) {
	seed, err := new(packer).append(nil, record{Facts: []fact.Fact{accepted(1, "A=1"), ended(1)}})
	require.NoError(f, err)
	f.Add(seed[frameHeader:])
	f.Fuzz(func(t *testing.T, payload []byte) {
		records, err := unpack([][]byte{payload})
		if err != nil {
			require.ErrorContains(t, err, "is damaged in record 1")
			return
		}
		var l fact.Ledger
		for _, read := range records[0].Facts {
			l.Apply(read)
		}
		require.NotEmpty(t, l.Summary())
	})
}
