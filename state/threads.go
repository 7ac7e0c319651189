package state

import (
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

const threadsVar = "OMP_NUM_THREADS"

// widen gives a job's ranks a CPU for each of their OpenMP threads, unless somebody
// has said where they are to run. It changes no rank's node.
func (p *placer) widen(j *job, f *fit) {
	if f.dictated {
		return
	}
	threads := make([]int, len(j.spec.Apps))
	threaded := false
	for i := range j.spec.Apps {
		threads[i] = threadCount(p.config.threadsSetting(j.spec, &j.spec.Apps[i]))
		threaded = threaded || threads[i] > 1
	}
	if !threaded {
		return
	}
	f.Widen(&j.request, threads, &nodeOffer{pool: p.pool, nodes: f.nodes})
}

// threadsSetting returns the value that an app's ranks will find in threadsVar.
func (c *Config) threadsSetting(spec *api.Spec, app *api.App) string {
	inherited := spec.Env
	if len(inherited) == 0 {
		inherited = c.OwnEnv
	}
	var value string
	set := false
	for _, v := range inherited {
		if value, set = strings.CutPrefix(v, threadsVar+"="); set {
			break
		}
	}
	if !set {
		value = ""
	}
	for _, edits := range [...][]api.EnvEdit{c.Env, app.Env} {
		for _, edit := range edits {
			value, set = api.Edited(edit, threadsVar, value, set)
		}
	}
	return value
}

// threadCount reads a value of threadsVar. A list has a count for each level of nesting,
// so 4,2 is eight threads. One that OpenMP would reject counts as 1.
func threadCount(setting string) int {
	if setting == "" {
		return 1
	}
	total := 1
	for field := range strings.SplitSeq(setting, ",") {
		n, err := strconv.ParseInt(strings.TrimSpace(field), 10, 32)
		if err != nil || n < 1 {
			return 1
		}
		total = min(total*int(n), 1<<30)
	}
	return total
}
