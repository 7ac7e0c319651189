package output

import (
	"io"
	"time"

	"github.com/goprte/goprte/internal/api"
)

const (
	// bufferSize is how much a Printer gathers before it writes unasked.
	bufferSize = 64 << 10
	// directSize is where copying a piece costs more than a write of its own.
	directSize = 8 << 10
)

// A Printer writes the output of many ranks to a tool's two streams, in the
// order it is given, with few writes. It is not safe for concurrent use.
type Printer struct {
	style   api.Style
	root    string
	streams [2]io.Writer
	// open holds the source of the unfinished line on each of the streams, or
	// only on the first if both lead to one place.
	open   [2]source
	shared bool

	buffer []byte
	to     int // the index of the stream that buffer is for
	begun  bool
	err    error
}

// A source is one stream of one rank. The zero source is nobody.
type source struct {
	job    string
	rank   int
	stream api.Stream
}

// NewPrinter returns a Printer. Shared says that stdout and stderr lead to the
// same place. XML and JSONL records name their stream, so all go to stdout;
// root names the element around the XML ones.
func NewPrinter(style api.Style, root string, stdout, stderr io.Writer, shared bool) *Printer {
	return &Printer{style: style, root: root, streams: [2]io.Writer{stdout, stderr}, shared: shared}
}

// NameTask has the JSONL records that follow name a task.
func (p *Printer) NameTask(name string, line int) { p.style.Task, p.style.TaskLine = name, line }

// Print adds a piece of output, which may wait for Flush. Once a write has
// failed, every method returns that error and writes no more.
func (p *Printer) Print(o *api.Output) error {
	if len(o.Data) == 0 {
		return p.err
	}
	var now time.Time
	if p.style.Timestamp {
		now = time.Now()
	}
	if p.style.XML || p.style.JSONL {
		p.begin()
		p.buffer = Format(p.buffer, p.style, o, now)
		return p.flushIfFull()
	}

	open := p.turnTo(o.Stream)
	by := source{o.Job, o.Rank, o.Stream}
	switch {
	case p.style != api.Style{}:
		// Another's line that is unfinished is ended here, and gets a new tag
		// when it goes on, so that no text stands under the wrong one.
		piece := *o
		piece.Continued = o.Continued && *open == by
		if !piece.Continued && *open != (source{}) {
			p.buffer = append(p.buffer, '\n')
		}
		p.buffer = Format(p.buffer, p.style, &piece, now)
	case len(o.Data) < directSize:
		p.buffer = append(p.buffer, o.Data...)
	case p.Flush() == nil:
		_, p.err = p.streams[p.to].Write(o.Data)
	}
	*open = by
	if o.Data[len(o.Data)-1] == '\n' {
		*open = source{}
	}
	return p.flushIfFull()
}

// turnTo makes the buffer one for the stream, and returns its entry of open.
func (p *Printer) turnTo(stream api.Stream) *source {
	to := 0
	if stream == api.Stderr {
		to = 1
	}
	if to != p.to {
		_ = p.Flush() // The error sticks.
		p.to = to
	}
	if p.shared {
		return &p.open[0]
	}
	return &p.open[to]
}

func (p *Printer) begin() {
	p.turnTo(api.Stdout)
	if p.style.XML && !p.begun {
		p.buffer = append(p.buffer, "<"+p.root+">\n"...)
		p.begun = true
	}
}

func (p *Printer) flushIfFull() error {
	if len(p.buffer) >= bufferSize {
		return p.Flush()
	}
	return p.err
}

// Flush writes what has been gathered.
func (p *Printer) Flush() error {
	if len(p.buffer) > 0 && p.err == nil {
		_, p.err = p.streams[p.to].Write(p.buffer)
	}
	p.buffer = p.buffer[:0]
	return p.err
}

// Interrupt flushes, and ends any unfinished line on stderr, so that a message
// of the tool's own can follow there.
func (p *Printer) Interrupt() error {
	if open := p.turnTo(api.Stderr); *open != (source{}) {
		p.buffer = append(p.buffer, '\n')
		*open = source{}
	}
	return p.Flush()
}

// Close ends the XML document, if that is the style, and flushes.
func (p *Printer) Close() error {
	if p.style.XML {
		p.begin()
		p.buffer = append(p.buffer, "</"+p.root+">\n"...)
	}
	return p.Flush()
}
