package textfile

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as plain text: see UTF8Reader and Normalize. The name is
// for errors.
func Decode(name string, data []byte) (string, error) {
	return Normalize(name, 1, ToUTF8(data))
}

// UTF8Reader decodes in as its byte order mark says, and drops the mark. Text
// without one passes through, even bytes of a legacy encoding, since they may be
// part of a file name. Nothing comes out until three bytes are in, or in has ended.
func UTF8Reader(in io.Reader) io.Reader {
	return transform.NewReader(in, xunicode.BOMOverride(transform.Nop))
}

// ToUTF8 is UTF8Reader for a whole file.
func ToUTF8(data []byte) []byte {
	text, _ := io.ReadAll(UTF8Reader(bytes.NewReader(data))) // What cannot be decoded becomes U+FFFD.
	return text
}

// Normalize takes whole lines from UTF8Reader, and makes each end in "\n". It drops
// zero-width spaces, and turns no-break and other Unicode spaces into plain ones.
// The file's name and the number of the first of these lines are for errors.
func Normalize(name string, firstLine int, data []byte) (string, error) {
	return normalize(name, firstLine, data, false)
}

// NormalizeBesideJSON is Normalize, but leaves alone the lines that begin with "{". A program
// wrote those, and means every character.
func NormalizeBesideJSON(name string, firstLine int, data []byte) (string, error) {
	return normalize(name, firstLine, data, true)
}

// atLineStart reports whether only blanks follow the last newline of text.
func atLineStart(text string) bool {
	text = strings.TrimRight(text, " \t")
	return text == "" || text[len(text)-1] == '\n'
}

func normalize(name string, firstLine int, data []byte, keepJSON bool) (string, error) {
	data = bytes.TrimSuffix(data, []byte{0x1a}) // the end-of-file mark of DOS

	var b strings.Builder
	b.Grow(len(data))
	refuse := func(reason string) error {
		line := firstLine + strings.Count(b.String(), "\n")
		return fmt.Errorf("%s:%d: %s; save it as UTF-8", name, line, reason)
	}
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == 0:
			return "", refuse("this is not a text file (it holds a NUL byte), or its encoding is not one that we read")
		case r == '{' && keepJSON && atLineStart(b.String()):
			if size = bytes.IndexAny(data[i:], "\r\n"); size < 0 {
				size = len(data) - i
			}
			b.Write(data[i : i+size])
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
	if bytes.HasSuffix(data, []byte("\ufffd")) {
		return "", refuse("the file ends in the middle of a character")
	}
	return b.String(), nil
}
