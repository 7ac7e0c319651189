package prun

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/role"
)

// A campaign is a run of tasks that is handed to the DVM. There it is a job like any other:
// a copy of prun on the controller's host, which reads this on its standard input. If that
// host is lost, a DVM with a journal runs it again, and it picks up the tasks that it had submitted.
type campaign struct {
	Invocation cmdline.Invocation
	Tasks      []byte
	// Key begins the Origin of each task.
	Key string
}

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
	message, err := msgpack.Marshal(campaign{in, tasks, rand.Text() + ":"})
	if err != nil {
		return err
	}
	job, err := c.Spawn(ctx, &api.Spec{
		Name:      cmp.Or(r.cmd.Job.Name, filepath.Base(r.name)),
		ExecAgent: []string{"/proc/self/exe", role.Campaign},
		Apps:      []api.App{{Command: []string{"prun", "--tasks", r.cmd.Tasks.File}, Dir: in.Dir}},
		Limits:    in.Limits, Stdin: api.StdinOne, Input: message, OnController: true, Detach: true, Retries: 1000,
		Grace: 2*api.GracePeriod(r.cmd.Job.Grace) + 5*time.Second, // It has its tasks to stop.
	})
	if err != nil {
		return err
	}
	if err = awaitLaunch(ctx, job); err == nil {
		_, err = fmt.Fprintln(r.con.Stdout, job.ID)
	}
	if err != nil { // Nobody has learnt its id, so nobody would ever end it.
		return errors.Join(err, c.Kill(ctx, job.ID, nil))
	}
	return nil
}

func awaitLaunch(ctx context.Context, job *client.Job) error {
	for {
		switch update, err := job.Next(ctx); {
		case err != nil:
			return err
		case update.Result != nil:
			return fmt.Errorf("the campaign cannot start on the controller's host: %w", update.Result.Err)
		case update.Event != nil && update.Event.Type == api.EventLaunchComplete:
			return nil
		}
	}
}

// Campaign is the program of a campaign's job, and returns its exit status.
func Campaign() int {
	con := command.NewConsole("prun")
	var given campaign
	if err := msgpack.NewDecoder(os.Stdin).Decode(&given); err != nil {
		return con.Exit(fmt.Errorf("cannot read the campaign: %w", err))
	}
	cmd, err := cmdline.Parse(given.Invocation)
	if err != nil {
		return con.Exit(command.Usage(err))
	}
	con.Quiet = cmd.Quiet
	cmd.Job.Detach = false
	cmd.Verbose = max(cmd.Verbose, 1) // Its summary is what one attaches for.
	again := os.Getenv(api.AttemptVar) != "1"
	if again {
		cmd.Tasks.Resume = cmd.Tasks.Results != ""
	}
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
		con.NoteAway(c)
		s.tasks.key = given.Key
		if again {
			if s.tasks.submitted, err = submittedBefore(ctx, c, given.Key); err != nil {
				return err
			}
		}
		if len(s.tasks.submitted) > 0 {
			cmd.Job.After = nil // Those have succeeded, and may no longer be remembered.
		}
		return s.Work(ctx, c, nil)
	})
}

// submittedBefore returns, by their Origins, what has become of the tasks that a campaign's earlier
// attempts submitted.
func submittedBefore(ctx context.Context, c *client.Client, key string) (map[string]client.Task, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	tasks := map[string]client.Task{}
	ledger, err := journal.Recount(status.Journal, func(f fact.Fact) {
		if f.Ended != nil && strings.HasPrefix(f.Ended.Origin, key) {
			tasks[f.Ended.Origin] = client.Task{Result: f.Ended.Result()}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, job := range ledger.Live {
		if job.Spec != nil && strings.HasPrefix(job.Spec.Origin, key) {
			tasks[job.Spec.Origin] = client.Task{Job: job.Info.ID}
		}
	}
	return tasks, nil
}
