// Package output turns the lines that ranks write into what users see: plain, with
// tags, or as records of XML or JSON.
package output

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goprte/goprte/internal/api"
)

// Format appends o to dst in the given style, and returns the result. Each
// line gets one tag: a piece that continues a line gets none for that line.
// In the XML and JSONL styles each line, or part of one, is a record.
func Format(dst []byte, style api.Style, o *api.Output, now time.Time) []byte {
	switch {
	case style == api.Style{}:
		return append(dst, o.Data...)
	case style.JSONL:
		for line := range bytes.Lines(o.Data) {
			dst = appendJSON(dst, o, line, style, now)
		}
	case style.XML:
		for line := range bytes.Lines(o.Data) {
			dst = appendXML(dst, o, line, style.Timestamp, now)
		}
	default:
		var room [128]byte
		tag := appendTag(room[:0], style, o, now)
		continued := o.Continued
		for line := range bytes.Lines(o.Data) {
			if !continued {
				dst = append(dst, tag...)
			}
			dst = append(dst, line...)
			continued = false
		}
	}
	return dst
}

func appendTag(dst []byte, style api.Style, o *api.Output, now time.Time) []byte {
	if style.Timestamp {
		dst = append(now.AppendFormat(append(dst, '['), time.ANSIC), ']')
	}
	if style.Prefix != "" {
		return Expand(dst, style.Prefix, o)
	}
	if style.Tag != api.TagNone {
		dst = append(dst, '[')
		switch style.Tag {
		case api.TagJob, api.TagDetailed:
			dst = append(append(dst, o.Job[strings.LastIndexByte(o.Job, '@')+1:]...), ',')
		case api.TagFullName:
			dst = append(append(dst, o.Job...), ',')
		}
		dst = append(appendInt(dst, o.Rank), ']')
	}
	if style.Tag == api.TagDetailed {
		dst = append(append(append(dst, '['), o.Node...), ':')
		dst = append(appendInt(dst, o.Pid), ']')
	}
	return append(append(append(dst, '<'), o.Stream.String()...), ">: "...)
}

func appendInt(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }

func appendJSON(dst []byte, o *api.Output, line []byte, style api.Style, now time.Time) []byte {
	dst = appendInt(append(dst, `{"rank":`...), o.Rank)
	dst = appendJSONString(append(dst, `,"node":`...), []byte(o.Node))
	dst = append(append(append(dst, `,"stream":"`...), o.Stream.String()...), '"')
	if style.TaskLine > 0 {
		dst = appendJSONString(append(dst, `,"task":`...), bytes.ToValidUTF8([]byte(style.Task), []byte("\ufffd")))
		dst = appendInt(append(dst, `,"line":`...), style.TaskLine)
	}
	if style.Timestamp {
		dst = append(now.AppendFormat(append(dst, `,"time":"`...), time.RFC3339Nano), '"')
	}
	if utf8.Valid(line) {
		return append(appendJSONString(append(dst, `,"data":`...), line), "}\n"...)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, `,"base64":"`...), line), "\"}\n"...)
}

func appendJSONString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// appendXML writes one element. Bytes that XML cannot hold in any form become
// U+FFFD, so that the document always parses.
func appendXML(dst []byte, o *api.Output, line []byte, stamp bool, now time.Time) []byte {
	dst = append(append(dst, '<'), o.Stream.String()...)
	dst = append(appendInt(append(dst, ` rank="`...), o.Rank), '"')
	if stamp {
		dst = append(now.AppendFormat(append(dst, ` timestamp="`...), time.ANSIC), '"')
	}
	dst = append(dst, '>')
	for _, r := range string(line) {
		switch {
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '\n' || r == '\r' || r == '\t':
			dst = append(dst, '&', '#', '0', '0'+byte(r/10), '0'+byte(r%10), ';')
		case r < ' ' || r == 0xfffe || r == 0xffff:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(append(append(dst, "</"...), o.Stream.String()...), ">\n"...)
}
