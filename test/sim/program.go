package sim

import (
	"encoding/json"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A Program is what the ranks of a simulated job do.
type Program struct {
	// Runs is for how long, once they are through their fences. Zero means until they
	// are stopped.
	Runs time.Duration
	// Lines is how many the first rank on each node prints, numbered from 0.
	Lines int
	// Exit is rank 0's status, and Missing says that no rank can start.
	Exit    int
	Missing bool
	// Fails, unless 0, is how many attempts end with Exit. Later ones succeed.
	Fails int
	// Fences is how often each rank commits a value, enters a fence, and gets the value
	// of another. With Deserts the last of several exits in place of the last fence.
	Fences  int
	Deserts bool
	// Exchange takes the place of Fences.
	Exchange *Exchange `json:",omitempty"`
	// Stubborn ranks ignore SIGTERM. Lingers is how long what they leave behind runs.
	Stubborn bool
	Lingers  time.Duration
}

// Spec returns a job of that many ranks of the program.
func (p Program) Spec(procs int) *api.Spec {
	text, _ := json.Marshal(p) // It is plain data.
	return &api.Spec{Apps: []api.App{{Command: []string{"program", string(text)}, Procs: procs}}}
}

func programOf(spec *api.Spec) (p Program) {
	_ = json.Unmarshal([]byte(spec.Apps[0].Command[1]), &p) // Only Program.Spec makes these words.
	return p
}
