package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A Relay carries an encoded message from one daemon to another, by the shortest way in the
// tree. It is in no stream, so a link that breaks loses it, and its sender must see to that.
type Relay struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	To   Vpid
	Body []byte
}

// The root passes on millions of Relays in a large job, and the library's reflection would be most
// of what that costs. So they are written by hand, in one of the forms that msgpack allows: relayHead,
// four bytes of To, the code for bytes, four bytes of length, and the body.
const (
	relayHead   = "\x92\xa5relay\x92\xce"
	relayFields = 4 + 1 + 4
)

func (r *Relay) append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, relayHead...), r.To)
	dst = binary.BigEndian.AppendUint32(append(dst, msgpcode.Bin32), uint32(len(r.Body)))
	return append(dst, r.Body...)
}

// decodeRelay returns nil unless data is what append writes.
func decodeRelay(data []byte) *Relay {
	fields, isRelay := bytes.CutPrefix(data, []byte(relayHead))
	if !isRelay || len(fields) < relayFields || fields[4] != msgpcode.Bin32 {
		return nil
	}
	body := fields[relayFields:]
	if int(binary.BigEndian.Uint32(fields[5:])) != len(body) {
		return nil
	}
	return &Relay{To: binary.BigEndian.Uint32(fields), Body: bytes.Clone(body)}
}

// DirectTo returns the daemon to which a message goes in a Relay, if it does.
func DirectTo(m Message) (to Vpid, direct bool) {
	switch m := m.(type) {
	case *Fetch:
		return m.To, m.Direct
	case *Fetched:
		return m.To, m.Direct
	}
	return 0, false
}
