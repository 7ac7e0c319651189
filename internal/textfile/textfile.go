// Package textfile reads the text files that people type: hostfiles, rankfiles,
// parameter files and the like. It is the one place that knows how editors and
// other systems save them, so that every parser sees plain lines.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// MaxSize is the largest file, in bytes, that Read accepts.
const MaxSize = 256 << 20

// A Line is one line of a file, without its ending.
type Line struct {
	Number int // counted from 1
	Text   string
}

// Read returns the bytes of a file, which may be a pipe, of at most MaxSize.
func Read(path string) ([]byte, error) { return read(path, MaxSize) }

func read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var data []byte
	if size := info.Size(); size > 0 && size <= limit {
		data, err = os.ReadFile(path) // This holds a large file only once.
	} else {
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	}
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d bytes", path, limit)
	}
	return data, nil
}

// Lines decodes data and splits it. Blank lines are kept, and the last line
// needs no ending. The name is for errors.
func Lines(name string, data []byte) ([]Line, error) {
	text, err := Decode(name, data)
	if err != nil {
		return nil, err
	}
	lines := make([]Line, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		lines = append(lines, Line{len(lines) + 1, strings.TrimSuffix(line, "\n")})
	}
	return lines, nil
}
