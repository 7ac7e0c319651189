package taskfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// Version is that of the results' format. It rises only when a reader of the
// old format would misunderstand the new; added fields do not count.
const Version = 1

// maxRecord bounds one line of a log that is read back.
const maxRecord = 16 << 20

// recordStart is how every record begins, and so any that is torn.
const recordStart = `{"line":`

// A Record is one line of the log: how one task ended.
type Record struct {
	Line    int      `json:"line"`
	Exit    int      `json:"exit"`
	Nodes   []string `json:"nodes"`
	Seconds float64  `json:"seconds"`
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Started is nil if it was never placed.
	Submitted  time.Time  `json:"submitted"`
	Started    *time.Time `json:"started"`
	Ended      time.Time  `json:"ended"`
	CPUSeconds float64    `json:"cpu_seconds"`
	MaxRSS     int64      `json:"max_rss"`
	// Job is that of the last attempt, and empty if that was refused.
	Job      string        `json:"job,omitempty"`
	Attempts int           `json:"attempts"`
	Earlier  []api.Attempt `json:"earlier_attempts,omitempty"`
	Error    string        `json:"error,omitempty"`
	Digest   Digest        `json:"digest"`
	Version  int           `json:"version"`
}

// A Digest tells whether a task is still the one that was recorded.
type Digest [8]byte

// DigestOf sums up a task's words, however they were spaced and quoted.
func DigestOf(words []string) Digest {
	var text []byte
	for _, word := range words {
		text = append(binary.AppendUvarint(text, uint64(len(word))), word...)
	}
	sum := sha256.Sum256(text)
	return Digest(sum[:len(Digest{})])
}

// MarshalText writes the digest in hexadecimal.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return fmt.Errorf("the digest is not %d hexadecimal digits", hex.EncodedLen(len(d)))
	}
	_, err := hex.Decode(d[:], text)
	return err
}

// A Log is where results go, and what an earlier run left there. Append is for
// one goroutine at a time, and the methods that consult the past for one other.
type Log struct {
	name string
	out  io.Writer
	file *os.File // nil unless the Log opened it
	// size is the length of the whole lines of a regular file, and otherwise -1.
	size int64
	past past
}

// NewLog returns a Log that writes to out, and has no past.
func NewLog(out io.Writer) *Log { return &Log{out: out, size: -1} }

// OpenLog opens a file of results, or makes it. Unless resume is set it refuses
// one that is not empty, and it always refuses one that another run has open.
func OpenLog(path string, resume bool) (*Log, error) {
	flags := os.O_RDWR | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		flags = os.O_WRONLY // Were we a reader of the pipe, it could never break.
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot open the results: %w", err)
	}
	l := &Log{name: path, out: file, file: file, size: -1}
	if err := l.claim(resume); err != nil {
		file.Close()
		return nil, err
	}
	return l, nil
}

func (l *Log) claim(resume bool) error {
	info, err := l.file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() && resume:
		return fmt.Errorf("cannot resume from %s, which is not a regular file", l.name)
	case !info.Mode().IsRegular():
		return nil
	// Some cluster file systems have no locks, and are no worse for that here.
	case errors.Is(syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK):
		return fmt.Errorf("another run is writing to %s", l.name)
	case info.Size() > 0 && !resume:
		return fmt.Errorf("%s exists and is not empty; add --resume to go on with that run, or name another file", l.name)
	}
	l.size = 0
	l.past = newPast()
	return l.load()
}

// load reads the records, and mends a last line that a crash has torn.
func (l *Log) load() error {
	lines := bufio.NewScanner(l.file)
	lines.Buffer(nil, maxRecord)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, _, err := bufio.ScanLines(data, atEOF)
		if n == 0 {
			return 0, nil, err
		}
		return n, data[:n], err
	})
	var torn error
	for number := 1; lines.Scan(); number++ {
		if torn != nil {
			return torn
		}
		line := lines.Bytes()
		if err := l.remember(line); err != nil {
			torn = fmt.Errorf("%s:%d: this is not a result (%w); is it the file that --results wrote?", l.name, number, err)
			if !looksTorn(line) {
				return torn
			}
			continue
		}
		l.size += int64(len(line))
		if line[len(line)-1] != '\n' {
			return l.write([]byte("\n"))
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", l.name, err)
	}
	if torn != nil {
		return l.file.Truncate(l.size)
	}
	return nil
}

// looksTorn reports whether a line is the beginning of a record. After a power
// cut, some file systems show zeros in place of what was written last.
func looksTorn(line []byte) bool {
	line = bytes.TrimRight(line, "\x00\r\n")
	n := min(len(line), len(recordStart))
	return string(line[:n]) == recordStart[:n] && !json.Valid(line)
}

func (l *Log) remember(line []byte) error {
	// The log is appended to in place, so UTF-8 is all that it can be.
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
		return nil
	}
	r := Record{Exit: -1}
	switch err := json.Unmarshal(line, &r); {
	case err != nil:
		return err
	case r.Version > Version:
		return fmt.Errorf("its version is %d, and this goprte reads up to %d", r.Version, Version)
	case r.Version < 1 || r.Line < 1 || r.Exit < 0:
		return errors.New("it lacks a version, a line or an exit status")
	}
	l.past.add(&r)
	return nil
}

// Pin shows the log a task ahead. If it is shown all of them, Succeeded is exact.
func (l *Log) Pin(line int, digest Digest) { l.past.pin(line, digest) }

// Succeeded reports whether an earlier run has a successful result for a task. It is to be asked
// once about each task, in their order.
func (l *Log) Succeeded(line int, digest Digest) bool { return l.past.succeeded(line, digest) }

// Append records a result with one write, so that a crash loses none that
// Append has returned from.
func (l *Log) Append(r Record) error {
	r.Version = Version
	if r.Nodes == nil {
		r.Nodes = []string{}
	}
	if r.Command == nil {
		r.Command = []string{}
	}
	line, err := json.Marshal(r)
	if err == nil {
		err = l.write(append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot record the result of line %d: %w", r.Line, err)
	}
	return nil
}

func (l *Log) write(line []byte) error {
	n, err := l.out.Write(line)
	switch {
	case l.size < 0:
	case err == nil:
		l.size += int64(n)
	case n > 0:
		_ = l.file.Truncate(l.size) // If this fails too, resuming mends the line.
	}
	return err
}

// Close flushes the file to its disk, where a full one may only now show.
func (l *Log) Close() error {
	if l.file == nil {
		return nil
	}
	var err error
	if l.size >= 0 {
		err = l.file.Sync()
	}
	if err = errors.Join(err, l.file.Close()); err != nil {
		return fmt.Errorf("cannot record the results: %w", err)
	}
	return nil
}
