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

const bufferSize = 64 << 10

// A Reader yields the lines of a text as they come, decoded as package textfile
// does it.
type Reader struct {
	name    string
	in      *bufio.Reader
	begun   bool
	chunk   []byte
	decoded string // lines not yet returned
	number  int
}

// NewReader reads from in. The name is for errors.
func NewReader(name string, in io.Reader) *Reader {
	return &Reader{name: name, in: bufio.NewReaderSize(in, bufferSize)}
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

// begin puts the decoder in front of the input. That waits for three bytes, and a
// pipe's writer may wait for the result of a line of two, which has no room for a
// byte order mark anyway.
func (r *Reader) begin() error {
	r.begun = true
	head, err := r.in.Peek(2)
	if len(head) == 0 {
		return err
	}
	if !bytes.Contains(head, []byte("\n")) {
		r.in = bufio.NewReaderSize(textfile.UTF8Reader(r.in), bufferSize)
	}
	return nil
}

// fill decodes the input up to its next newline.
func (r *Reader) fill() error {
	r.chunk = r.chunk[:0]
	var err error
	if !r.begun {
		err = r.begin()
	}
	for more := err == nil; more; more = errors.Is(err, bufio.ErrBufferFull) {
		var piece []byte
		piece, err = r.in.ReadSlice('\n')
		r.chunk = append(r.chunk, piece...)
		if len(r.chunk) > maxChunk {
			const text = "%s:%d: no end of line in %d MiB; the tasks must be text in UTF-8"
			return fmt.Errorf(text, r.name, r.number+1, maxChunk>>20)
		}
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("cannot read the tasks: %w", err)
	case len(r.chunk) == 0:
		return io.EOF
	}
	r.decoded, err = textfile.NormalizeBesideJSON(r.name, r.number+1, r.chunk)
	return err
}
