package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/goprte/goprte/internal/fact"
)

const (
	// factsKept is how much history a log keeps for the next DVM to remember.
	factsKept = 3000
	// leastLog is how long a log may grow past its first record, unless that is longer, or
	// the disk is nearly full.
	leastLog = 4 << 20
	// headroom is how much must be free for a new job.
	headroom = 64 << 10
)

// ErrReplaced says that a later controller holds the journal.
var ErrReplaced = errors.New("another controller has taken the journal over")

// A Writer adds to a journal for the holder of an epoch. After any error but that of
// Compact, the journal must be read anew.
type Writer struct {
	folder Folder
	epoch  uint32
	// ledger is what the facts have come to, including those of Defer.
	ledger  fact.Ledger
	history []extent

	packer packer
	buffer []byte
	// size is the log's, which is Due at limit. sealed says that it ends in an empty record.
	size, limit int64
	sealed      bool
}

// Writer takes the contents over. Unless they are of that epoch, Compact must come first.
func (c *Contents) Writer(f Folder, epoch uint32) *Writer {
	w := &Writer{folder: f, epoch: epoch, ledger: c.Ledger, history: c.history, size: c.size}
	w.setLimit(c.base)
	return w
}

func (w *Writer) setLimit(base int64) { w.limit = base + min(max(leastLog, base), w.folder.Free()/4) }

func (w *Writer) name(kind string) string { return fileName(kind, w.epoch) }

// Reopen drops a torn record, and has those count that a controller which crashed wrote and did
// not sync.
func (w *Writer) Reopen() error {
	return w.fenced(func() error {
		return cmp.Or(w.folder.Cut(w.name(logFile), w.size), w.folder.Sync(w.name(logFile)))
	})
}

// fenced writes only while this epoch holds the journal, and succeeds only if it still does
// afterwards. A successor removes the holder's file before it reads, so it has then read all
// that was written.
func (w *Writer) fenced(write func() error) error {
	if err := w.Holds(); err != nil {
		return err
	}
	err := write()
	return cmp.Or(w.Holds(), err)
}

// Holds fails with ErrReplaced unless this epoch still holds the journal.
func (w *Writer) Holds() error {
	held, err := w.folder.Exists(w.name(holderFile))
	if err == nil && !held {
		return ErrReplaced
	}
	return err
}

// Append writes one record, which then outlives this process. If it fails, the record is torn.
func (w *Writer) Append(facts []fact.Fact, inputs []byte) error {
	if err := w.Holds(); err != nil {
		return err
	}
	if slices.ContainsFunc(facts, func(f fact.Fact) bool { return f.Accepted != nil }) && !w.HasRoom() {
		return fmt.Errorf("%s: %w", w.folder.Path(""), syscall.ENOSPC)
	}
	w.sealed = false
	w.Defer(facts)
	return w.write(record{Facts: facts, Inputs: inputs})
}

// Sync returns once what was appended would outlive this host, and any successor has it.
func (w *Writer) Sync() error {
	err := w.folder.Sync(w.name(logFile))
	return cmp.Or(w.Holds(), err)
}

func (w *Writer) write(r record) (err error) {
	if w.buffer, err = w.packer.append(w.buffer[:0], r); err != nil {
		return err
	}
	if err := w.folder.Write(w.name(logFile), w.size, w.buffer); err != nil {
		return err
	}
	w.size += int64(len(w.buffer))
	if cap(w.buffer) > leastLog {
		w.buffer = nil
	}
	return nil
}

// Seal ends the log with an empty record, so that damage to the one before is not taken for a
// tear. It is for an idle moment. If it fails, the next record takes its place.
func (w *Writer) Seal() {
	if !w.sealed {
		w.sealed = true
		_ = w.fenced(func() error { return w.write(record{}) })
	}
}

// Defer keeps facts for Compact to write.
func (w *Writer) Defer(facts []fact.Fact) {
	for _, f := range facts {
		w.ledger.Apply(f)
	}
}

// HasJobs reports whether any job has not ended.
func (w *Writer) HasJobs() bool { return len(w.ledger.Live) > 0 }

// Due reports whether the log is long enough to be compacted.
func (w *Writer) Due() bool { return w.size > w.limit }

// HasRoom reports whether the disk is not all but full.
func (w *Writer) HasRoom() bool { return w.folder.Free() >= headroom }

// Compact replaces the log by one that begins here, and moves all but the latest history to a
// file that recovery does not need. If it fails, the journal is as it was.
func (w *Writer) Compact(running Running) error {
	return w.fenced(func() error {
		old := max(len(w.ledger.History)-factsKept, 0)
		history, err := w.archive(w.ledger.History[:old])
		if err != nil {
			return err
		}
		recent := slices.Clone(w.ledger.History[old:])
		first := record{Facts: slices.Concat(recent, w.ledger.Summary()), History: history, Running: running}
		if err := w.begin(first); err != nil {
			_ = w.folder.Remove(w.name(draftFile)) // It only takes up room.
			return err
		}
		w.ledger.History, w.history = recent, history
		w.tidy()
		return nil
	})
}

// archive adds to this epoch's history, and returns the extents that have it.
func (w *Writer) archive(facts []fact.Fact) ([]extent, error) {
	if len(facts) == 0 {
		return w.history, nil
	}
	history := slices.Clone(w.history)
	var data []byte
	if len(history) == 0 || history[len(history)-1].Epoch != w.epoch {
		history = append(history, extent{Epoch: w.epoch})
		data = fmt.Appendf(nil, heading, Version)
	}
	data, err := new(packer).append(data, record{Facts: facts})
	if err != nil {
		return nil, err
	}
	own := &history[len(history)-1]
	if err := w.folder.Write(w.name(historyFile), own.Size, data); err != nil {
		return nil, err
	}
	own.Size += int64(len(data))
	return history, w.folder.Sync(w.name(historyFile))
}

// begin makes a new log, which takes the name of the old one only once it is whole.
func (w *Writer) begin(first record) error {
	var p packer
	data, err := p.append(fmt.Appendf(nil, heading, Version), first)
	if err == nil {
		data, err = p.append(data, record{})
	}
	draft, size := w.name(draftFile), int64(len(data))
	for _, step := range []func() error{
		func() error { return w.folder.Write(draft, 0, data) },
		func() error { return w.folder.Cut(draft, size) },
		func() error { return w.folder.Sync(draft) },
		func() error { return w.folder.Rename(draft, w.name(logFile)) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err == nil {
		w.packer, w.size, w.sealed = p, size, true
		w.setLimit(size)
	}
	return err
}

// tidy removes the logs that this one has replaced. One that stays is never read again.
func (w *Writer) tidy() {
	names, _ := w.folder.List()
	for _, name := range names {
		epoch := epochOf(name, logFile, staleFile, draftFile)
		if epoch != 0 && epoch <= w.epoch && name != w.name(logFile) {
			_ = w.folder.Remove(name)
		}
	}
}

// Abandon marks the log as one that no longer tells all, which takes no room. Its facts still
// count, but nobody will carry on from its checkpoint. Compact undoes that.
func (w *Writer) Abandon() error {
	err := w.fenced(func() error { return w.folder.Rename(w.name(logFile), w.name(staleFile)) })
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has been removed", w.folder.Path(w.name(logFile)))
	}
	w.sealed = true
	return err
}
