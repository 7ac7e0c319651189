package rset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/idset"
)

// A document is JSON that is read value by value, because decoding into a
// struct would lose the place of a fault and let a repeated key replace the
// first unseen. It keeps the first error, after which its methods return zeros.
type document struct {
	name string
	text []byte
	ids  int // how many its idsets have expanded to
	err  error
}

// A value is part of a document. One that is absent or null has no raw text.
type value struct {
	raw    json.RawMessage
	offset int
	path   string
}

// An object is a value with members.
type object struct {
	value
	keys    []string
	members map[string]value
}

func (d *document) fail(v value, format string, args ...any) {
	if d.err == nil {
		line := 1 + bytes.Count(d.text[:v.offset], []byte("\n"))
		if v.path != "" {
			v.path += ": "
		}
		d.err = fmt.Errorf("%s:%d: %s%s", d.name, line, v.path, fmt.Sprintf(format, args...))
	}
}

// root checks the syntax of the whole text.
func (d *document) root() value {
	var raw json.RawMessage
	var syntax *json.SyntaxError
	if err := json.Unmarshal(d.text, &raw); errors.As(err, &syntax) {
		at := value{offset: max(int(syntax.Offset)-1, 0)}
		d.fail(at, "R must be one JSON object, with no comments or trailing commas: %v", err)
	}
	return value{raw: raw, offset: bytes.Index(d.text, raw)}
}

// is reports whether v is present and begins with one of the given bytes.
func (d *document) is(v value, first, what string) bool {
	if v.raw != nil && strings.IndexByte(first, v.raw[0]) < 0 {
		d.fail(v, "must be %s, not %.30s", what, bytes.Join(bytes.Fields(v.raw), []byte(" ")))
	}
	return v.raw != nil && d.err == nil
}

// each calls f for the members of an object or the items of an array. The
// syntax is known to be good.
func each(v value, f func(key string, member value)) {
	dec := json.NewDecoder(bytes.NewReader(v.raw))
	_, _ = dec.Token()
	for i := 0; dec.More(); i++ {
		key := ""
		m := value{path: fmt.Sprintf("%s[%d]", v.path, i)}
		if v.raw[0] == '{' {
			token, _ := dec.Token()
			key, _ = token.(string)
			m.path = strings.TrimPrefix(v.path+"."+key, ".")
		}
		if dec.Decode(&m.raw) != nil {
			return
		}
		m.offset = v.offset + int(dec.InputOffset()) - len(m.raw)
		if v.raw[0] == '{' && string(m.raw) == "null" {
			m.raw = nil
		}
		f(key, m)
	}
}

// object reads an object. It ignores keys beyond the known ones, which later
// revisions of the format may add, but not a known key in the wrong case.
func (d *document) object(v value, known ...string) object {
	o := object{value: v, members: map[string]value{}}
	if !d.is(v, "{", "an object") {
		return o
	}
	each(v, func(key string, m value) {
		if _, repeated := o.members[key]; repeated {
			d.fail(m, "the key is given twice")
		}
		for _, right := range known {
			if key != right && strings.EqualFold(key, right) {
				d.fail(m, "the key is spelled %q", right)
			}
		}
		o.keys = append(o.keys, key)
		o.members[key] = m
	})
	return o
}

// misplaced refuses keys that belong elsewhere, and would be ignored in o.
func (d *document) misplaced(o object, where string, keys ...string) {
	for _, key := range keys {
		if m, found := o.members[key]; found {
			d.fail(m, "the key belongs %s", where)
		}
	}
}

func (d *document) required(o object, key string) value {
	if o.members[key].raw == nil {
		d.fail(o.value, "the key %q is missing", key)
	}
	return o.members[key]
}

func (d *document) array(v value) (items []value) {
	if d.is(v, "[", "an array") {
		each(v, func(_ string, item value) { items = append(items, item) })
	}
	return items
}

func (d *document) string(v value, what string) (s string) {
	if d.is(v, `"`, what) {
		_ = json.Unmarshal(v.raw, &s)
	}
	return s
}

// number reads a number that is not negative.
func (d *document) number(v value) float64 {
	if !d.is(v, "0123456789", "a number that is not negative") {
		return 0
	}
	n, err := strconv.ParseFloat(string(v.raw), 64)
	if err != nil {
		d.fail(v, "the number is too large")
	}
	return n
}

func (d *document) idset(v value) idset.Set {
	s, err := idset.Parse(d.string(v, `a string such as "0-3"`))
	if err != nil {
		d.fail(v, "%v", err)
	}
	d.ids += len(s)
	if d.ids > maxIDs {
		d.fail(v, "the document's idsets hold more than %d ids", maxIDs)
	}
	return s
}
