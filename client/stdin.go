package client

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Stdin returns the job's standard input, for the ranks that its Spec names. A
// write returns once they have taken the data, and fails with io.ErrClosedPipe
// when none of them reads any more. Close gives them end of file.
func (j *Job) Stdin(ctx context.Context) io.WriteCloser { return stdin{ctx, j} }

type stdin struct {
	ctx context.Context
	job *Job
}

func (s stdin) Write(p []byte) (n int, err error) {
	for n < len(p) {
		piece := p[n:min(len(p), n+256<<10)]
		if err := s.send(&wire.WriteStdin{Job: s.job.ID, Data: bytes.Clone(piece)}); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

func (s stdin) Close() error {
	if err := s.send(&wire.WriteStdin{Job: s.job.ID, EOF: true}); !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return nil
}

func (s stdin) send(request *wire.WriteStdin) error {
	err := s.job.call.client.do(s.ctx, request)
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Code == CodeStopped {
		return io.ErrClosedPipe
	}
	return err
}
