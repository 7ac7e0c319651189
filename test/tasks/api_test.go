package tasks

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestTheGoAPI(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--host", "localhost:1")
	c, err := client.Dial(t.Context(), "pid:file:"+e.Path("dvm"))
	require.NoError(t, err)
	defer c.Close()

	noMore := errors.New("no more")
	run := func(resume bool) (printed string, exits []int, progress client.TaskProgress) {
		log, err := client.OpenTaskLog(e.Path("results"), resume)
		require.NoError(t, err)
		var text strings.Builder
		progress, err = c.RunTasks(func(yield func(*client.Task, error) bool) {
			for i := range 3 {
				command := []string{"sh", "-c", "echo $0; test $0 != 1", strconv.Itoa(i)}
				if !yield(&client.Task{Spec: client.Spec{Apps: []client.App{{Command: command, Procs: 1}}}}, nil) {
					return
				}
			}
			yield(nil, noMore)
		}, client.TaskOptions{
			Log: log,
			Update: func(_ *client.Task, u client.Update) error {
				if u.Output != nil {
					text.Write(u.Output.Data)
				}
				return nil
			},
			Done: func(_ *client.Task, r *client.Result) error {
				exits = append(exits, r.Exit)
				return nil
			},
		}).Wait()
		assert.ErrorIs(t, err, noMore)
		require.NoError(t, log.Close())
		return text.String(), exits, progress
	}

	printed, exits, progress := run(false)
	assert.ElementsMatch(t, []string{"0", "1", "2"}, strings.Fields(printed))
	assert.ElementsMatch(t, []int{0, 1, 0}, exits)
	assert.Equal(t, client.TaskProgress{Succeeded: 2, Failed: 1}, progress)

	printed, _, progress = run(true)
	assert.Equal(t, "1\n", printed)
	assert.Equal(t, client.TaskProgress{Failed: 1, Skipped: 2}, progress)
}
