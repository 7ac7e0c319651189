package pack

// Writer builds a message. Its methods write bare items and chain; One opens
// a field that holds a single item. The zero value is ready.
type Writer struct{ buf []byte }

// Bytes returns what has been written.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns how many bytes have been written.
func (w *Writer) Len() int { return len(w.buf) }

// One opens a field of one item.
func (w *Writer) One() *Writer { return w.Int(1) }

// Raw appends bytes that are already encoded.
func (w *Writer) Raw(b []byte) *Writer {
	w.buf = append(w.buf, b...)
	return w
}

// Byte writes an item of any of the one-byte types.
func (w *Writer) Byte(b byte) *Writer {
	w.buf = append(w.buf, b)
	return w
}

// Bool writes a boolean.
func (w *Writer) Bool(b bool) *Writer {
	if b {
		return w.Byte(1)
	}
	return w.Byte(0)
}

// Uint writes an unsigned integer. Unlike in encoding/binary's varints, a
// ninth byte carries eight bits.
func (w *Writer) Uint(n uint64) *Writer {
	for i := 0; i < 8 && n >= 0x80; i++ {
		w.Byte(byte(n) | 0x80)
		n >>= 7
	}
	return w.Byte(byte(n))
}

// Int writes a signed integer.
func (w *Writer) Int(n int64) *Writer { return w.Uint(uint64(n<<1 ^ n>>63)) }

// Text writes a string.
func (w *Writer) Text(s string) *Writer {
	w.Int(int64(len(s) + 1))
	w.buf = append(w.buf, s...)
	return w.Byte(0)
}

// Blob writes a byte object.
func (w *Writer) Blob(b []byte) *Writer { return w.Uint(uint64(len(b))).Raw(b) }

// Proc writes a process name.
func (w *Writer) Proc(p Proc) *Writer { return w.Text(p.Namespace).Uint(uint64(p.Rank)) }

// Value writes a value with its type.
func (w *Writer) Value(v Value) *Writer { return w.Uint(uint64(v.Type)).Raw(v.Payload) }

// Info writes an info.
func (w *Writer) Info(i Info) *Writer {
	var flags uint64
	if i.Required {
		flags |= flagRequired
	}
	if i.Qualifier {
		flags |= flagQualifier
	}
	return w.Text(i.Key).Uint(flags).Value(i.Value)
}

// Pairs writes each info as a field of its own in the form without flags,
// which PMIx calls a kval.
func (w *Writer) Pairs(list Infos) *Writer {
	for _, i := range list {
		w.One().Text(i.Key).Value(i.Value)
	}
	return w
}

// List opens a list of n items: a field with its length and, unless it is
// empty, the start of a field for the items.
func (w *Writer) List(n int) *Writer {
	w.One().Uint(uint64(n))
	if n > 0 {
		w.Int(int64(n))
	}
	return w
}

// Infos writes a list of infos.
func (w *Writer) Infos(list Infos) *Writer {
	w.List(len(list))
	for _, i := range list {
		w.Info(i)
	}
	return w
}

// Procs writes a list of process names.
func (w *Writer) Procs(list []Proc) *Writer {
	w.List(len(list))
	for _, p := range list {
		w.Proc(p)
	}
	return w
}
