package build

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"sync"
)

// Self is a path to the running executable that works even after the file was
// replaced or removed.
const Self = "/proc/self/exe"

// ID identifies the exact executable, in hexadecimal digits. It comes from the
// build id that the Go linker puts in the first page, which costs one small
// read; an executable without one is hashed whole.
var ID = sync.OnceValue(func() string {
	sum := sha256.New()
	if f, err := os.Open(Self); err == nil {
		defer f.Close()
		head := make([]byte, 8192)
		n, _ := io.ReadFull(f, head)
		if id := goBuildID(head[:n]); id != nil {
			sum.Write(id)
		} else {
			sum.Write(head[:n])
			_, _ = io.Copy(sum, f) // A short read gives an id that matches no other.
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:12])
})

// goBuildID finds the ELF note of type 4 whose owner is "Go". The note's
// header holds the sizes of its owner and its text, then its type.
func goBuildID(head []byte) []byte {
	at := bytes.Index(head, []byte("\x04\x00\x00\x00Go\x00\x00"))
	if at < 8 {
		return nil
	}
	size := int(binary.LittleEndian.Uint32(head[at-4:]))
	text := head[at+8:]
	if size == 0 || size > len(text) {
		return nil
	}
	return text[:size]
}
