package wire

// Preloaded files that are more than a piece follow their Launch, as bulk.
type (
	// Cargo is the next piece of one of a job's files. Each is answered with CargoTaken.
	Cargo struct {
		Job JobID
		// File is an index into the Spec's Preload.
		File int
		Data []byte
		// Whole is that file, for the daemon in the controller's process, which so needs no copy.
		Whole []byte `msgpack:"-"`
	}
	// CargoTaken lets the controller send more.
	CargoTaken struct{ Job JobID }
)
