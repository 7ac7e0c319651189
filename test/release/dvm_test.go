package release

import (
	"strings"

	"github.com/goprte/goprte/test/harness"
)

// featureHelper keeps each node's one feature in a file. It begins as "slow".
const featureHelper = `#!/bin/sh
file=$(dirname "$0")/feature.$PRTE_NODE_NAME
if [ $# = 1 ]; then echo "$1" >"$file"; else cat "$file" 2>/dev/null || echo slow; fi
`

// startDVM starts a DVM on this machine with the nodes a and b, of two slots
// each. They have GPUs and features, so that little is left out of its reports.
func startDVM(e *harness.Env) *harness.DVM {
	e.DescribeGPUs("root", 2)
	e.Write("helper", featureHelper)
	e.Write("helpers.conf", "Feature=slow,fast Helper=./helper Flags=rebootless\nMutuallyExclusive=slow,fast\n")
	return e.StartDVM("--launcher", "local", "--host", "a:2,b:2", "--features", "helpers.conf",
		"--prtemca", "sysfs_root", e.Path("root"))
}

// startIdleJob starts a job whose one rank runs until it is stopped. It returns
// prun and the job's id once the rank runs.
func startIdleJob(e *harness.Env, options ...string) (prun *harness.Process, id string) {
	args := append([]string{"prun", "-n", "1"}, options...)
	prun = e.Start(append(args, "sh", "-c", `echo "running $PMIX_NAMESPACE"; exec tail -f /dev/null`)...)
	return prun, strings.TrimPrefix(prun.AwaitLine("running "), "running ")
}

// followEvents starts prtectl events, and returns once it is listening. It gives
// no sign of that, so node a is drained and undrained until it reports so.
func followEvents(e *harness.Env) *harness.Process {
	events := e.Start("prtectl", "events")
	events.Await("a first event", func() bool {
		e.Sh("prtectl drain a unwell && prtectl undrain a").OK()
		return strings.Contains(events.Stdout(), "node_drained")
	})
	return events
}
