package api

// Limits are a submitter's umask and soft limits, for its ranks to have on any node.
// A limit is in bytes, the largest uint64 is none, and one above a node's hard limit
// is lowered to that.
type Limits struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// Umask is the mask for the modes of new files. Nil leaves ranks their daemon's.
	Umask *uint32
	// Stack, Core and LockedMemory are those of "ulimit -s", "-c" and "-l". Nil leaves
	// ranks their daemon's.
	Stack, Core, LockedMemory *uint64
}
