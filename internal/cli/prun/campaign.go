package prun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/transport/role"
)

// A campaign is a run of tasks that is handed to the DVM. There it is a job like any other:
// a copy of prun on the controller's host, which reads this on its standard input.
type campaign struct {
	Invocation cmdline.Invocation
	Tasks      []byte
}

// handOverLimit is how long a campaign waits for a submitter that may have died.
const handOverLimit = time.Minute

// handOver starts a campaign of tasks that have been checked, and prints its id.
func (r *taskRun) handOver(ctx context.Context, c *client.Client) error {
	tasks, err := io.ReadAll(r.in)
	if r.log != nil {
		err = cmp.Or(err, r.log.Close()) // The campaign opens it anew.
	}
	if err != nil {
		return err
	}
	in := r.cmd.Invocation()
	message, err := msgpack.Marshal(campaign{in, tasks})
	if err != nil {
		return err
	}
	job, err := c.Spawn(ctx, &api.Spec{
		Name:      cmp.Or(r.cmd.Job.Name, filepath.Base(r.name)),
		ExecAgent: []string{"/proc/self/exe", role.Campaign},
		Apps:      []api.App{{Command: []string{"prun", "--tasks", r.cmd.Tasks.File}, Dir: in.Dir}},
		Limits:    in.Limits, Stdin: api.StdinOne, OnController: true, Detach: true,
		Grace: 2*api.GracePeriod(r.cmd.Job.Grace) + 5*time.Second, // It has its tasks to stop.
	})
	if err != nil {
		return err
	}
	input := job.Stdin(ctx)
	if _, err = input.Write(message); errors.Is(err, io.ErrClosedPipe) {
		if result, lost := job.Wait(ctx, nil, nil); lost == nil && result.Err != nil {
			return fmt.Errorf("the campaign cannot start on the controller's host: %w", result.Err)
		}
	}
	if err == nil {
		err = input.Close()
	}
	if err == nil {
		_, err = fmt.Fprintln(r.con.Stdout, job.ID)
	}
	if err != nil { // Nobody has learnt its id, so nobody would ever end it.
		return errors.Join(err, c.Kill(ctx, job.ID, nil))
	}
	return nil
}

// Campaign is the program of a campaign's job, and returns its exit status.
func Campaign() int {
	con := command.NewConsole("prun")
	limit := time.AfterFunc(handOverLimit, func() { os.Exit(con.Exit(errors.New("the tasks did not arrive"))) })
	var given campaign
	if err := msgpack.NewDecoder(os.Stdin).Decode(&given); err != nil {
		return con.Exit(fmt.Errorf("cannot read the campaign: %w", err))
	}
	limit.Stop()
	cmd, err := cmdline.Parse(given.Invocation)
	if err != nil {
		return con.Exit(command.Usage(err))
	}
	con.Quiet = cmd.Quiet
	cmd.Job.Detach = false
	cmd.Verbose = max(cmd.Verbose, 1) // Its summary is what one attaches for.
	s := NewSession(con, cmd)
	if s.tasks, err = newTaskRun(con, cmd, bytes.NewReader(given.Tasks), true); err != nil {
		return con.Exit(err)
	}
	// The tasks are the user's, with the user's reservations, and not this job's.
	dvm := "ns:" + os.Getenv(api.JobVar)
	_ = os.Unsetenv(api.JobVar) // The name is valid.
	return s.Supervisor.Run(func(ctx context.Context) error {
		c, err := client.Dial(ctx, dvm)
		if err != nil {
			return err
		}
		return s.Work(ctx, c, nil)
	})
}
