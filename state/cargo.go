package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// cargoWindow is how many pieces of a job's files may be on their way. All nodes get each piece
// in one message, so the slowest sets the pace, and no daemon holds more for its children.
const cargoWindow = 16

// A shipment is a job's preloaded files on their way to its nodes. The zero one has none.
type shipment struct {
	files []api.File
	// The next piece begins at offset in the first of files, which is number file of the job's.
	file, offset int
	// arrived counts the pieces that every node has. For each sent since, awaited counts those that have not.
	arrived int
	awaited []int
}

// unload takes the content of the files out of a launch, if it is too much for the lane of signals.
func unload(launch *wire.Launch) shipment {
	files := launch.Spec.Preload
	if api.PreloadSize(files) <= wire.PieceSize {
		return shipment{}
	}
	launch.Spec.Preload = slices.Clone(files)
	for i, file := range files {
		launch.CargoSizes = append(launch.CargoSizes, len(file.Data))
		launch.Spec.Preload[i].Data = nil
	}
	return shipment{files: files}
}

// ship sends as many pieces as the window has room for.
func (j *job) ship(out *outbox) {
	c := &j.shipment
	for len(c.awaited) > 0 && c.awaited[0] == 0 {
		c.awaited = c.awaited[1:]
		c.arrived++
	}
	for len(c.files) > 0 && len(c.awaited) < cargoWindow && j.state != api.JobStopping && j.undone > 0 {
		whole := c.files[0].Data
		piece := whole[c.offset:min(c.offset+wire.PieceSize, len(whole))]
		if len(piece) == 0 {
			c.files = c.files[1:]
			c.file++
			c.offset = 0
			continue
		}
		out.sendJob(j, &wire.Cargo{Job: j.id, File: c.file, Data: piece, Whole: whole})
		c.offset += len(piece)
		c.awaited = append(c.awaited, j.undone)
	}
}

// cargoTaken notes that a share's node has one more piece. A node that is done before it has them
// all has failed the job, which then sends no more.
func (s *share) cargoTaken(out *outbox) {
	if s == nil || s.done {
		return
	}
	c := &s.job.shipment
	c.awaited[s.pieces-c.arrived]--
	s.pieces++
	s.job.ship(out)
}
