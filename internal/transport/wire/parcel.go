package wire

import (
	"encoding/binary"
	"iter"
)

// PieceSize is about the most bulk that one message carries, and so the most that a
// signal can find ahead of it on a link.
const PieceSize = 256 << 10

// A Parcel is what one node gives to a collective. Only a node whose ranks ask for
// something in it ever opens it.
type Parcel struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Kind ParcelKind
	Job  string
	From Vpid
	Data []byte
	// Span is where that node keeps the pairs of KeyHashes.
	Span Span
}

// A ParcelKind says what a Parcel's Data is.
type ParcelKind uint8

// The values of ParcelKind.
const (
	// RankRecords are what ranks have committed, as AppendRecord writes it.
	RankRecords ParcelKind = iota
	// PairEntries are puts to PMI's store, as AppendEntry writes them.
	PairEntries
	// KeyHashes stand for puts that are to be fetched, with eight bytes for each.
	KeyHashes
)

// A Span is a part of all that a job's ranks have put on one node, in bytes.
type Span struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Start, End int
}

// Parcels is one piece of what a Completion brings. It follows that, as bulk.
type Parcels struct{ Parcels []Parcel }

func (*Parcels) exchange() {}

// AppendEntry appends a key and its value.
func AppendEntry(dst []byte, key string, value []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// CutEntry takes the first of the entries that AppendEntry wrote. The results are parts of data.
func CutEntry(data []byte) (key, value, rest []byte) {
	key, rest = cutCounted(data)
	value, rest = cutCounted(rest)
	return key, value, rest
}

// cutCounted takes a length and that many bytes. Where they are not there, nothing is left.
func cutCounted(data []byte) (counted, rest []byte) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil
	}
	end := n + int(size)
	return data[n:end:end], data[end:]
}

// AppendRecord appends what one rank has committed.
func AppendRecord(dst []byte, rank int, entries []Entry) []byte {
	var scratch [binary.MaxVarintLen64]byte
	counted := func(n int) int { return binary.PutUvarint(scratch[:], uint64(n)) + n }
	size := 0
	for _, e := range entries {
		size += counted(len(e.Key)) + counted(len(e.Value))
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(rank)), uint64(size))
	for _, e := range entries {
		dst = AppendEntry(dst, e.Key, e.Value)
	}
	return dst
}

// Records yields the rank of each record in data, and its entries as they are written.
func Records(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for rest := data; len(rest) > 0; {
			rank, n := binary.Uvarint(rest)
			if n <= 0 {
				return
			}
			var entries []byte
			entries, rest = cutCounted(rest[n:])
			if !yield(int(rank), entries) {
				return
			}
		}
	}
}

// Entries reads a run of entries. Their values are parts of data.
func Entries(data []byte) (entries []Entry) {
	for len(data) > 0 {
		var key, value []byte
		key, value, data = CutEntry(data)
		entries = append(entries, Entry{Key: string(key), Value: value})
	}
	return entries
}
