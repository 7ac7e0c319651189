package wire

import (
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// A Relay carries an encoded message from one daemon to another, by the shortest way in the
// tree. It is in no stream, so a link that breaks loses it, and its sender must see to that.
type Relay struct {
	To   Vpid
	Body []byte
}

const relayFields = 2

// EncodeMsgpack implements msgpack.CustomEncoder. The root passes on millions of these in a
// large job, and reflection would be most of what that costs.
func (r *Relay) EncodeMsgpack(e *msgpack.Encoder) error {
	return errors.Join(e.EncodeArrayLen(relayFields), e.EncodeUint(uint64(r.To)), e.EncodeBytes(r.Body))
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (r *Relay) DecodeMsgpack(d *msgpack.Decoder) error {
	n, err := d.DecodeArrayLen()
	if err != nil {
		return err
	} else if n != relayFields {
		return fmt.Errorf("a relay has %d parts, not %d", n, relayFields)
	}
	if r.To, err = d.DecodeUint32(); err != nil {
		return err
	}
	r.Body, err = d.DecodeBytes()
	return err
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
