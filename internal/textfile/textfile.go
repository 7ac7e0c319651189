// Package textfile reads the text files that people type: hostfiles, rankfiles,
// parameter files and the like. It is the one place that knows how editors and
// other systems save them, so that every parser sees plain lines.
package textfile

import (
	"bytes"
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
	data, err := readAll(io.LimitReader(f, limit+1), min(info.Size(), limit))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d bytes", path, limit)
	}
	return data, nil
}

// readAll holds a large file only once, if its size is known. A pipe's or a device's is 0.
func readAll(r io.Reader, size int64) ([]byte, error) {
	if size == 0 {
		return io.ReadAll(r)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := buffer.ReadFrom(r)
	return buffer.Bytes(), err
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
