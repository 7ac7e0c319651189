package output

import (
	"io"
	"time"

	"github.com/goprte/goprte/internal/api"
)

const (
	// batchSize is how much a Printer gathers before it writes unasked.
	batchSize = 64 << 10
	// directSize is where copying a piece costs more than a write of its own.
	directSize = 8 << 10
)

// A Printer writes the output of many ranks to a tool's two streams, in the
// order it is given, with few writes. It is not safe for concurrent use.
type Printer struct {
	style   api.Style
	root    string
	streams [2]io.Writer
	// open holds the author of the unfinished line on each of the streams, or
	// only on the first if both lead to one place.
	open   [2]author
	shared bool

	batch []byte
	to    int // the index of the stream that batch is for
	begun bool
	err   error
}

// An author is one stream of one rank. The zero author is nobody.
type author struct {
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
		p.batch = Format(p.batch, p.style, o, now)
		return p.flushIfFull()
	}

	open := p.turnTo(o.Stream)
	by := author{o.Job, o.Rank, o.Stream}
	switch {
	case p.style != api.Style{}:
		// Another's line that is unfinished is ended here, and gets a new tag
		// when it goes on, so that no text stands under the wrong one.
		piece := *o
		if piece.Continued = o.Continued && *open == by; !piece.Continued && *open != (author{}) {
			p.batch = append(p.batch, '\n')
		}
		p.batch = Format(p.batch, p.style, &piece, now)
	case len(o.Data) < directSize:
		p.batch = append(p.batch, o.Data...)
	case p.Flush() == nil:
		_, p.err = p.streams[p.to].Write(o.Data)
	}
	if *open = by; o.Data[len(o.Data)-1] == '\n' {
		*open = author{}
	}
	return p.flushIfFull()
}

// turnTo makes the batch one for the stream, and returns its entry of open.
func (p *Printer) turnTo(stream api.Stream) *author {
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
	if p.turnTo(api.Stdout); p.style.XML && !p.begun {
		p.batch, p.begun = append(p.batch, "<"+p.root+">\n"...), true
	}
}

func (p *Printer) flushIfFull() error {
	if len(p.batch) >= batchSize {
		return p.Flush()
	}
	return p.err
}

// Flush writes what has been gathered.
func (p *Printer) Flush() error {
	if len(p.batch) > 0 && p.err == nil {
		_, p.err = p.streams[p.to].Write(p.batch)
	}
	p.batch = p.batch[:0]
	return p.err
}

// Interrupt flushes, and ends any unfinished line on stderr, so that a message
// of the tool's own can follow there.
func (p *Printer) Interrupt() error {
	if open := p.turnTo(api.Stderr); *open != (author{}) {
		p.batch, *open = append(p.batch, '\n'), author{}
	}
	return p.Flush()
}

// Close ends the XML document, if that is the style, and flushes.
func (p *Printer) Close() error {
	if p.style.XML {
		p.begin()
		p.batch = append(p.batch, "</"+p.root+">\n"...)
	}
	return p.Flush()
}
