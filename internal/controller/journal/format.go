// Package journal is the folder in which a DVM outlives its controller. docs/journal.md
// describes its files.
//
// It holds two things. The facts are the user's, and every later release reads them. The
// checkpoint, with the inputs that followed it, gives a controller back exactly as it was. That
// is of use only while its daemons live, so only the build that they run need read it.
//
// All but dir.go and lease.go work on a Folder, so that the simulator runs the same code.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/sparse"
)

// Version is that of the format. It rises only if an older release would misread the files.
const Version = 1

const (
	heading = "goprte journal %d\n"
	// frameHeader is the size of a record's length, of that's checksum, and of its own.
	frameHeader = 12
)

// A record is written whole or not at all.
type record struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	Facts []fact.Fact
	// Inputs are the controller's since the record before.
	Inputs []byte

	// The rest is only in the first record of a log.
	History []extent
	Running
}

// Running is what another controller of the same Build needs to carry on a running DVM.
type Running struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	Build             string
	Setup, Checkpoint []byte
}

// An extent is the part of a file of history that counts.
type extent struct {
	Epoch uint32
	Size  int64
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

var encodeSparsely = sync.OnceFunc(func() {
	api.EncodeSparsely()
	sparse.Register(fact.Fact{}, fact.Accepted{}, fact.Ended{})
})

// A packer makes the records of one file.
type packer struct {
	// env is that of the last job in the file.
	env []string
}

func (p *packer) append(file []byte, r record) ([]byte, error) {
	r.Facts = slices.Clone(r.Facts)
	for i, f := range r.Facts {
		switch {
		case f.Accepted == nil || f.Accepted.Spec == nil:
		case len(p.env) > 0 && slices.Equal(f.Accepted.Spec.Env, p.env):
			short := *f.Accepted
			short.Spec = new(*short.Spec)
			short.Spec.Env, short.SameEnv = nil, true
			r.Facts[i].Accepted = &short
		default:
			p.env = f.Accepted.Spec.Env
		}
	}
	buffer := bytes.NewBuffer(append(file, make([]byte, frameHeader)...))
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(buffer)
	e.UseCompactInts(true)
	encodeSparsely()
	if err := e.Encode(&r); err != nil {
		return nil, err
	}
	header, payload := buffer.Bytes()[len(file):], buffer.Bytes()[len(file)+frameHeader:]
	if len(payload) > math.MaxUint32 {
		return nil, fmt.Errorf("a record of %d bytes is too large", len(payload))
	}
	binary.BigEndian.PutUint32(header, uint32(len(payload)))
	binary.BigEndian.PutUint32(header[4:], checksum(header[:4]))
	binary.BigEndian.PutUint32(header[8:], checksum(payload))
	return buffer.Bytes(), nil
}

// frameAt returns the payload of the record that data begins with, or nil if it is not whole.
func frameAt(data []byte) []byte {
	if len(data) <= frameHeader || binary.BigEndian.Uint32(data[4:]) != checksum(data[:4]) {
		return nil
	}
	size := int64(binary.BigEndian.Uint32(data))
	if size > int64(len(data)-frameHeader) {
		return nil
	}
	if payload := data[frameHeader:][:size]; binary.BigEndian.Uint32(data[8:]) == checksum(payload) {
		return payload
	}
	return nil
}

// split returns the payloads of a file's records, and where the last whole one ends. What
// follows that was torn, unless another whole record does.
func split(file []byte) (payloads [][]byte, end int, err error) {
	line, _, _ := bytes.Cut(file[:min(len(file), 64)], []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(line)+"\n", heading, &version); err != nil || version < 1 || len(line) == len(file) {
		return nil, 0, errors.New("is damaged at its beginning, or is no journal")
	}
	if version > Version {
		return nil, 0, fmt.Errorf("has version %d, and this goprte reads only up to %d; use a newer one", version, Version)
	}
	end = len(line) + 1
	for payload := frameAt(file[end:]); payload != nil; payload = frameAt(file[end:]) {
		payloads = append(payloads, payload)
		end += frameHeader + len(payload)
	}
	for rest := skipTorn(file[end:]); len(rest) > 0; rest = rest[1:] {
		if frameAt(rest) != nil {
			return nil, 0, damagedAt(end)
		}
	}
	return payloads, end, nil
}

// skipTorn passes over as much of a bad record as its header vouches for, since a job's output
// in it may look like records.
func skipTorn(data []byte) []byte {
	if len(data) < frameHeader || binary.BigEndian.Uint32(data[4:]) != checksum(data[:4]) {
		return data
	}
	return data[min(int64(len(data)), frameHeader+int64(binary.BigEndian.Uint32(data))):]
}

func damagedAt(offset int) error { return fmt.Errorf("is damaged at byte %d", offset) }

// unpack decodes the records of one file.
func unpack(payloads [][]byte) ([]record, error) {
	records := make([]record, len(payloads))
	var env []string
	for i, payload := range payloads {
		if err := msgpack.Unmarshal(payload, &records[i]); err != nil {
			return nil, fmt.Errorf("is damaged in record %d: %w", i+1, err)
		}
		for _, f := range records[i].Facts {
			if !f.Whole() {
				return nil, fmt.Errorf("is damaged in record %d: a fact lacks a field", i+1)
			}
			switch job := f.Accepted; {
			case job == nil || job.Spec == nil:
			case job.SameEnv:
				job.Spec.Env, job.SameEnv = env, false
			default:
				env = job.Spec.Env
			}
		}
	}
	return records, nil
}
