package pmix

import (
	"errors"
	"io"
)

// pushStdin feeds the ranks that their job's Spec names. Pushes take turns, in
// the order they came.
func (c *conn) pushStdin(r *request) {
	procs := r.Procs()
	directives := r.Infos()
	var data []byte
	if r.More() {
		data = r.One().Blob()
	}
	if r.malformed() {
		return
	}
	targets, _ := c.members(procs)
	previous := c.lastStdin
	done := make(chan struct{})
	c.lastStdin = done
	c.background(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		var err error
		for _, t := range targets {
			err = errors.Join(err, c.feed(t.Job, data, len(data) == 0 || directives.Flag("pmix.iof.cmp")))
		}
		if errors.Is(err, io.ErrClosedPipe) || len(data) == 0 && !directives.Flag("pmix.iof.cmp") {
			// Told anything else at the end of its input, a library says it again.
			r.finish(statusInputComplete)
		} else {
			r.finish(statusOfError(err))
		}
	})
}

func (c *conn) feed(namespace string, data []byte, last bool) error {
	f, err := c.attach(namespace)
	if err != nil {
		return err
	}
	stdin := f.Stdin(c.ctx)
	if len(data) > 0 {
		_, err = stdin.Write(data)
	}
	if err == nil && last {
		err = stdin.Close()
	}
	return err
}
