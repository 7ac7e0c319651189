package pmi

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits. Clients size their buffers by the first three, and have crashed on larger ones.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024

	maxMessage = 1 << 20 // one request, or all the blocks of one spawn
	lengthSize = 6       // the digits before a PMI-2 message
)

var errTooLong = fmt.Errorf("a request is longer than %d bytes", maxMessage)

type field struct{ key, value string }

// A message is a request or a reply. Order matters, and keys repeat, only in a spawn.
type message []field

func (m message) lookup(key string) (string, bool) {
	for _, f := range m {
		if f.key == key {
			return f.value, true
		}
	}
	return "", false
}

func (m message) text(key string) string {
	value, _ := m.lookup(key)
	return value
}

func (m message) number(key string) (int, error) {
	n, err := strconv.Atoi(m.text(key))
	if err != nil {
		return 0, fmt.Errorf("%s is %q, not a number", key, m.text(key))
	}
	return n, nil
}

func number(key string, n int) field { return field{key, strconv.Itoa(n)} }

// parse1 returns the first PMI-1 request in data and its length, which is 0 if
// it is incomplete. A request is a line of fields or, from "mcmd=" to
// "endcmd", a field on each line.
func parse1(data []byte) (message, int, error) {
	end, separator := "\n", " "
	if bytes.HasPrefix(data, []byte("mcmd=")) {
		end, separator = "\nendcmd\n", "\n"
	}
	n := bytes.Index(data, []byte(end))
	if n > maxMessage || n < 0 && len(data) > maxMessage {
		return nil, 0, errTooLong
	}
	if n < 0 {
		return nil, 0, nil
	}
	var m message
	for rest := string(data[:n]); rest != ""; {
		word, after := cutField1(rest, separator[0])
		key, value, ok := strings.Cut(word, "=")
		if ok && separator == " " && (key == "message" || key == "value") {
			// These two come last, and may hold spaces.
			value = strings.TrimRight(rest[len(key)+1:], " ")
			after = ""
		}
		if ok {
			m = append(m, field{key, value})
		}
		rest = after
	}
	if len(m) == 0 {
		return nil, 0, fmt.Errorf("%.40q is no request", data[:n])
	}
	return m, n + len(end), nil
}

// cutField1 lets a backslash protect a space, as MPICH does from 4.1. The
// backslash stays, so that a value goes back to a client as it came.
func cutField1(s string, separator byte) (word, rest string) {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && separator == ' ' {
			i++
		} else if s[i] == separator {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

func (m message) format1() []byte {
	var b []byte
	for _, f := range m {
		b = fmt.Appendf(b, "%s=%s ", f.key, f.value)
	}
	b[len(b)-1] = '\n'
	return b
}

// parse2 is parse1 for PMI-2, where a length precedes "key=value;" fields and
// ";;" stands for a semicolon.
func parse2(data []byte) (message, int, error) {
	if len(data) < lengthSize {
		return nil, 0, nil
	}
	n, err := strconv.Atoi(string(bytes.TrimSpace(data[:lengthSize])))
	if err != nil || n <= 0 {
		return nil, 0, fmt.Errorf("%q is not the length of a PMI-2 request", data[:lengthSize])
	}
	n += lengthSize
	if len(data) < n {
		return nil, 0, nil
	}
	var m message
	for rest := string(data[lengthSize:n]); rest != ""; {
		var word string
		word, rest = cutField2(rest)
		if key, value, ok := strings.Cut(word, "="); ok {
			m = append(m, field{key, strings.ReplaceAll(value, ";;", ";")})
		}
	}
	if len(m) == 0 {
		return nil, 0, errors.New("a PMI-2 request is empty")
	}
	return m, n, nil
}

func cutField2(s string) (word, rest string) {
	for i := 0; i < len(s); i++ {
		if strings.HasPrefix(s[i:], ";;") {
			i++
		} else if s[i] == ';' {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

func (m message) format2() []byte {
	var body []byte
	for _, f := range m {
		body = fmt.Appendf(body, "%s=%s;", f.key, strings.ReplaceAll(f.value, ";", ";;"))
	}
	return fmt.Appendf(nil, "%*d%s", lengthSize, len(body), body)
}
