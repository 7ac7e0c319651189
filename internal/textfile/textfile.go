// Package textfile reads the text files that people type: hostfiles, rankfiles,
// parameter files and the like. It is the one place that knows how editors and
// other systems save them, so that every parser sees plain lines.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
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
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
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

// Decode returns data as text whose lines end in "\n". It reads UTF-8, UTF-16
// and UTF-32, drops byte order marks and zero-width spaces, and turns no-break
// and other Unicode spaces into plain ones. Bytes of a legacy encoding pass
// through, since they may be part of a file name. The name is for errors.
func Decode(name string, data []byte) (string, error) {
	if width, order := wideEncoding(data); width > 0 {
		if len(data)%width != 0 {
			return "", fmt.Errorf("%s: the file looks like UTF-%d but ends in the middle of a character; save it as UTF-8", name, 8*width)
		}
		data = narrow(data, width, order)
	}
	data = bytes.TrimSuffix(data, []byte{0x1a}) // the end-of-file mark of DOS

	var b strings.Builder
	b.Grow(len(data))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == 0:
			return "", fmt.Errorf("%s:%d: this is not a text file (it holds a NUL byte)", name, strings.Count(b.String(), "\n")+1)
		case r == '\r':
			// A file converted to CRLF twice ends its lines in CR CR LF.
			if rest := data[i+1:]; !bytes.HasPrefix(rest, []byte("\n")) && !bytes.HasPrefix(rest, []byte("\r\n")) {
				b.WriteByte('\n')
			}
		case r < utf8.RuneSelf:
			b.WriteByte(data[i])
		case r == '\ufeff' || r == '\u200b' || r == '\u2060':
		case r == '\u0085' || r == '\u2028' || r == '\u2029':
			b.WriteByte('\n')
		case unicode.IsSpace(r) || data[i] == 0xa0: // the latter is Latin-1's no-break space
			b.WriteByte(' ')
		default:
			b.Write(data[i : i+size])
		}
		i += size
	}
	return b.String(), nil
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte order mark, and UTF-16
// also by two ASCII characters at the start. The width is 0 for anything else.
func wideEncoding(data []byte) (width int, order binary.ByteOrder) {
	has := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case has("\xff\xfe\x00\x00"):
		return 4, binary.LittleEndian
	case has("\x00\x00\xfe\xff"):
		return 4, binary.BigEndian
	case has("\xff\xfe"):
		return 2, binary.LittleEndian
	case has("\xfe\xff"):
		return 2, binary.BigEndian
	case len(data) < 4:
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return 2, binary.LittleEndian
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return 2, binary.BigEndian
	}
	return 0, nil
}

func narrow(data []byte, width int, order binary.ByteOrder) []byte {
	out := make([]byte, 0, len(data)/width)
	for ; len(data) > 0; data = data[width:] {
		if width == 4 {
			out = utf8.AppendRune(out, rune(order.Uint32(data)))
			continue
		}
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) && len(data) >= 4 {
			if pair := utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); pair != unicode.ReplacementChar {
				r, data = pair, data[2:]
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out
}
