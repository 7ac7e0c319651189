package deploy

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const (
	maxTailBytes = 4 << 10 // bytes kept for an error, and the longest line held back
	maxTailLines = 20
)

// outputTail keeps the end of what a session says.
type outputTail []byte

func (w *outputTail) add(p []byte) {
	if *w = append(*w, p...); len(*w) > maxTailBytes {
		*w = (*w)[len(*w)-maxTailBytes:]
	}
}

// String gives the last lines that are not blank, without control characters.
func (w outputTail) String() string {
	var lines []string
	for line := range strings.Lines(string(w)) {
		line = strings.TrimSpace(strings.Map(func(r rune) rune {
			if r < ' ' || r == 0x7f {
				return ' '
			}
			return r
		}, line))
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-maxTailLines):], "\n")
}

// A stderr takes a session's standard error. What the login scripts print is
// dropped once our script announces itself there. What follows is held for an
// error until the daemon has greeted, and from then on passed on in whole lines.
type stderr struct {
	mu      sync.Mutex
	held    outputTail
	ours    bool      // the login scripts have finished printing
	forward io.Writer // set by release
}

func (s *stderr) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := append(s.held, p...)
	if !s.ours {
		if _, after, found := bytes.Cut(text, []byte(stderrMark+"\n")); found {
			text = after
			s.ours = true
		}
	}
	s.held = nil
	s.held.add(s.pass(text))
	return len(p), nil
}

// pass forwards what it may of text, and returns the rest.
func (s *stderr) pass(text []byte) []byte {
	if !s.ours || s.forward == nil {
		return text
	}
	end := bytes.LastIndexByte(text, '\n') + 1
	if len(text)-end >= maxTailBytes {
		end = len(text)
	}
	if end > 0 {
		_, _ = s.forward.Write(text[:end]) // there is nowhere to report this
	}
	return text[end:]
}

// release starts forwarding to w.
func (s *stderr) release(w io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forward = w
	s.held = s.pass(s.held)
}

// flush ends an unfinished last line.
func (s *stderr) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) > 0 {
		s.held = s.pass(append(s.held, '\n'))
	}
}

func (s *stderr) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held.String()
}
