package runner

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A cargo is a job's preloaded files, as far as they have come. It is guarded by the job's lock
// until over is closed, which is when they are whole or no longer wanted.
type cargo struct {
	files   []api.File
	missing int // bytes
	over    chan struct{}
}

func newCargo(l *wire.Launch) cargo {
	c := cargo{files: l.Spec.Preload}
	for _, size := range l.CargoSizes {
		c.missing += size
	}
	if c.missing > 0 {
		c.files = slices.Clone(c.files)
		c.over = make(chan struct{})
	}
	return c
}

// end stops the wait, if there still is one.
func (c *cargo) end() {
	if c.missing > 0 {
		c.missing = 0
		close(c.over)
	}
}

func (j *job) takeCargo(piece *wire.Cargo) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := &j.cargo
	if c.missing == 0 {
		return
	}
	file := &c.files[piece.File]
	if piece.Whole != nil {
		file.Data = piece.Whole
	} else {
		file.Data = append(slices.Grow(file.Data, j.CargoSizes[piece.File]-len(file.Data)), piece.Data...)
	}
	j.node.Send(&wire.CargoTaken{Job: j.Job})
	if len(piece.Data) == c.missing {
		c.end()
	} else {
		c.missing -= len(piece.Data)
	}
}

// awaitCargo waits for the job's files, and reports whether they are whole and its ranks may start.
func (j *job) awaitCargo() bool {
	if j.cargo.over == nil {
		return true
	}
	<-j.cargo.over
	return j.mayStart()
}
