// Package taskfile reads and writes the two files of a run of tasks: the list,
// a command a line, and the log of results. Neither is ever held whole.
package taskfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/goprte/goprte/internal/textfile"
)

// maxChunk bounds the bytes between two newlines. It is generous because a
// file whose lines end in CR alone is one chunk.
const maxChunk = 64 << 20

// A Reader yields the lines of a text as they come, decoded as package textfile
// does it. Only UTF-16 and UTF-32 are read to their end first.
type Reader struct {
	name    string
	in      *bufio.Reader
	chunk   []byte
	decoded string // lines not yet returned
	number  int
}

// NewReader reads from in. The name is for errors.
func NewReader(name string, in io.Reader) *Reader {
	return &Reader{name: name, in: bufio.NewReaderSize(in, 64<<10)}
}

// Next returns the next line, and io.EOF after the last.
func (r *Reader) Next() (textfile.Line, error) {
	for r.decoded == "" {
		if err := r.fill(); err != nil {
			return textfile.Line{}, err
		}
	}
	r.number++
	line := textfile.Line{Number: r.number}
	line.Text, r.decoded, _ = strings.Cut(r.decoded, "\n")
	return line, nil
}

func (r *Reader) fill() error {
	r.chunk = r.chunk[:0]
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) || err == nil && r.wide() {
		var piece []byte
		piece, err = r.in.ReadSlice('\n')
		if r.chunk = append(r.chunk, piece...); len(r.chunk) > maxChunk {
			return fmt.Errorf("%s:%d: no end of line in %d MiB; the tasks must be text in UTF-8", r.name, r.number+1, maxChunk>>20)
		}
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("cannot read the tasks: %w", err)
	case len(r.chunk) == 0:
		return io.EOF
	case r.number > 0 && bytes.IndexByte(r.chunk, 0) >= 0:
		return fmt.Errorf("%s:%d: this is not a text file (it holds a NUL byte)", r.name, r.number+1)
	}
	r.decoded, err = textfile.Decode(r.name, r.chunk)
	return err
}

// wide reports whether the text begins like UTF-16 or UTF-32.
func (r *Reader) wide() bool {
	head := r.chunk[:min(len(r.chunk), 4)]
	return r.number == 0 && (bytes.IndexByte(head, 0) >= 0 || head[0] == 0xff || head[0] == 0xfe)
}
