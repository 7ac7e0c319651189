package wire

import (
	"errors"
	"fmt"
	"io"
)

// Limits on a message's shape, far above any real one's.
const (
	maxDepth  = 32
	maxValues = 1 << 25
)

// vet checks that data is one msgpack value within those limits, whose lengths
// are all backed by bytes. The decoder recurses and allocates on trust, so it
// sees nothing that has not passed.
func vet(data []byte) error {
	var owed [maxDepth]int // values still to come at each depth
	owed[0] = 1
	for depth, values := 0, 0; depth >= 0; {
		if owed[depth] == 0 {
			depth--
			continue
		}
		owed[depth]--
		size, inner, err := measure(data)
		if err != nil {
			return err
		}
		data = data[size:]
		if inner == 0 {
			continue
		}
		values += inner
		if values > maxValues {
			return fmt.Errorf("it holds more than %d values", maxValues)
		}
		depth++
		if depth == maxDepth {
			return fmt.Errorf("it is nested more than %d deep", maxDepth)
		}
		owed[depth] = inner
	}
	if len(data) > 0 {
		return errors.New("bytes follow its end")
	}
	return nil
}

// measure returns how many bytes the value at the start of data takes, not
// counting the values inside it, and how many of those there are.
func measure(data []byte) (size, inner int, err error) {
	if len(data) == 0 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	// length reads the big-endian length that follows the code.
	length := func(width int) int {
		size += width
		n := 0
		for _, b := range data[1:min(1+width, len(data))] {
			n = n<<8 | int(b)
		}
		return n
	}
	size = 1
	payload := 0
	switch code := data[0]; {
	case code <= 0x7f, code >= 0xe0, code == 0xc0, code == 0xc2, code == 0xc3:
	case code <= 0x8f: // short map
		inner = 2 * int(code&0x0f)
	case code <= 0x9f: // short array
		inner = int(code & 0x0f)
	case code <= 0xbf: // short string
		payload = int(code & 0x1f)
	case code == 0xc1:
		return 0, 0, errors.New("it holds an unused type code")
	case code <= 0xc6: // bytes
		payload = length(1 << (code - 0xc4))
	case code <= 0xc9: // extension
		payload = 1 + length(1<<(code-0xc7))
	case code <= 0xcb: // float
		payload = 4 << (code - 0xca)
	case code <= 0xd3: // unsigned, then signed integers
		payload = 1 << ((code - 0xcc) % 4)
	case code <= 0xd8: // short extension
		payload = 1 + 1<<(code-0xd4)
	case code <= 0xdb: // string
		payload = length(1 << (code - 0xd9))
	case code <= 0xdd: // array
		inner = length(2 << (code - 0xdc))
	default: // map
		inner = 2 * length(2<<(code-0xde))
	}
	size += payload
	if size+inner > len(data) {
		return 0, 0, io.ErrUnexpectedEOF
	}
	return size, inner, nil
}
