package cmdline

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/shell"
)

// MaxLine is the longest command, in bytes, in a file of tasks or contexts.
const MaxLine = 1 << 20

// A Line is one command of a file of tasks or app contexts.
type Line struct {
	// Number is where it begins, counted from 1.
	Number int
	Words  []string
}

// A Joiner turns a file's lines into commands as a shell does: # begins a
// comment where it begins a word, and a backslash at the end of a line
// continues it. A quote must close on its own line, so that one stray quote
// cannot swallow the commands that follow.
type Joiner struct {
	text    []byte
	first   int  // the line on which text began, or 0
	quote   byte // the quote that is open at the end of text, or 0
	midWord bool // text ends inside a word
}

// Add takes the next line, without its ending. The result has no words unless
// the line completes a command. Its Number is valid beside an error too.
func (j *Joiner) Add(number int, text string) (Line, error) {
	if j.first == 0 {
		j.first = number
	}
	line := Line{Number: j.first}
	if len(j.text)+len(text) > MaxLine {
		return line, fmt.Errorf("the line is longer than %d bytes", MaxLine)
	}
	if strings.IndexByte(text, 0) >= 0 {
		return line, errors.New("the line holds a zero byte; is this a text file?")
	}
	end, continued := j.scan(text)
	j.text = append(j.text, text[:end]...)
	if continued {
		return line, nil
	}
	var err error
	line.Words, err = shell.Split(string(j.text))
	*j = Joiner{text: j.text[:0]}
	return line, err
}

// scan finds where a comment or a continuing backslash cuts text short.
func (j *Joiner) scan(text string) (end int, continued bool) {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == j.quote:
			j.quote = 0
		case j.quote == '\'':
		case c == '\\' && i == len(text)-1:
			return i, true
		case c == '\\':
			i++
		case j.quote != 0:
		case c == '"' || c == '\'':
			j.quote = c
		case c == '#' && !j.midWord:
			return i, false
		}
		j.midWord = c != ' ' && c != '\t'
	}
	return len(text), false
}

// End says that the file has ended. It fails if a command has not.
func (j *Joiner) End() (Line, error) {
	if j.first != 0 {
		return Line{Number: j.first}, errors.New("the file ends in the middle of a line that a backslash continues")
	}
	return Line{}, nil
}
