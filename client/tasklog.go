package client

import (
	"github.com/goprte/goprte/internal/taskfile"
)

// A TaskLog is a file of results, a JSON line for each task that has ended. The
// manual gives the format. Its user must Close it.
type TaskLog taskfile.Log

// Close flushes the results to their disk, where a full one may only now show.
func (l *TaskLog) Close() error { return l.file().Close() }

func (l *TaskLog) file() *taskfile.Log { return (*taskfile.Log)(l) }

// OpenTaskLog opens or makes a file of results. With resume, a run that is given
// the log skips the tasks that have a successful result there; without, the file
// must be empty.
func OpenTaskLog(path string, resume bool) (*TaskLog, error) {
	log, err := taskfile.OpenLog(path, resume)
	return (*TaskLog)(log), err
}
