package release

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// A jsonKey is a place in a command's JSON, and a kind of value that was seen there.
type jsonKey struct {
	source string
	path   string // with "[]" for every index
	kind   string // empty for any, null included
}

// A survey gathers the keys that one build prints.
type survey struct {
	t    *testing.T
	env  *harness.Env
	keys map[jsonKey]bool
}

var arrayIndex = regexp.MustCompile(`\[\d+\]`)

func jsonKeysRemain(t *testing.T, r release) {
	released := surveyJSON(t, r.in(harness.New(t)))
	today := surveyJSON(t, harness.New(t))
	var lost []string
	for key := range released {
		if !today[key] {
			lost = append(lost, fmt.Sprintf("%s: %s %s", key.source, key.path, key.kind))
		}
	}
	slices.Sort(lost)
	if len(lost) > 0 {
		t.Errorf("these are gone, or hold another kind of value:\n%s", strings.Join(lost, "\n"))
	}
}

// surveyJSON takes a DVM through all that prints JSON, in states that bring out
// the keys which are left out when empty. It leaves out prtectl dvms, which prints
// the keys of prtectl status for whichever DVMs the user happens to be running.
func surveyJSON(t *testing.T, e *harness.Env) map[jsonKey]bool {
	d := startDVM(e)
	s := &survey{t: t, env: d.Env, keys: map[jsonKey]bool{}}
	events := followEvents(d.Env)
	acquire := d.Start("prtectl", "acquire")
	acquire.AwaitLine("resources")

	s.displaysAndOutput()
	s.proctable()
	s.jobs()
	s.reservations()
	s.nodes()
	acquire.AwaitLine("shrink")
	events.AwaitLine("node_left")
	d.Stop()

	s.add("prtectl acquire", acquire.Wait().Stdout)
	for _, line := range events.Wait().Lines() {
		var event struct {
			Type string `json:"type"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		s.add("prtectl events, of type "+event.Type, line)
	}
	s.run(0, "prterun --launcher local --host a:2 --display allocation,map,timing --json true")
	s.run(1, "prtectl doctor --json --launcher local ./absent")
	return s.keys
}

func (s *survey) displaysAndOutput() {
	s.run(0, "prun -n 1 --bind-to core --display allocation,map,topo,timing --json true")
	s.run(0, "prun -n 1 --map-by device=gpu --display bindings,cpus --json true")
	s.run(0, `prun -n 1 --output jsonl,timestamp sh -c 'echo text; printf "\377\n" >&2'`)
	s.env.Write("tasks", "--name first true\nfalse\n-n 99 true\n")
	s.run(1, "prun --tasks tasks --results -")
}

// proctable keeps its rank running, since the table may show one that has ended
// either with its status or without.
func (s *survey) proctable() {
	prun := s.env.Start("prun", "-n", "1", "--output-proctable", "--json", "cat")
	prun.AwaitLine("proctable")
	require.NoError(s.t, prun.Stdin.Close())
	s.add("prun --output-proctable", prun.Wait().OK().Stdout)
}

func (s *survey) jobs() {
	s.run(0, "prtectl --json attach $(prun --detach -n 1 echo text)")
	s.run(0, "job=$(prun --detach -n 1 false); prtectl wait $job; prtectl --json jobs $job")
	s.run(0, "prtectl --json jobs")
	s.env.Run("prun", "-n", "1", "./absent").Exits(127)
	s.env.Run("prun", "-n", "1", "--enable-recovery", "false")
}

func (s *survey) reservations() {
	s.run(0, "prtectl --json reserve --host a --label held --time 3600")
	id := strings.TrimSpace(s.env.Run("prtectl", "reserve", "--host", "b").OK().Stdout)
	s.add("prtectl extend", s.env.Run("prtectl", "--json", "extend", id, "--host", "c").OK().Stdout)
	prun, job := startIdleJob(s.env, "--alloc-id", id)
	s.run(0, "prtectl --json reservations")
	s.env.Run("prtectl", "kill", job).OK()
	prun.Wait()
	s.env.Run("prtectl", "release", id).OK()
}

func (s *survey) nodes() {
	s.env.Sh("prun -n 1 --constraint fast true && prtectl grow d && prtectl drain d unwell").OK()
	for _, verb := range []string{"status", "nodes", "devices", "topology a", "resources"} {
		s.run(0, "prtectl --json "+verb)
	}
	s.run(0, "prtectl topology a >a.xml && prtectl resources --from 'n[1-2]=a.xml'")
	watch := s.env.Start("prtectl", "--json", "status", "--watch")
	s.add("prtectl status --watch", watch.AwaitLine("{"))
	s.env.Run("prtectl", "shrink", "d").OK()
}

// run notes the keys that a script prints. It must exit with the status.
func (s *survey) run(status int, script string) {
	s.t.Helper()
	s.add(script, s.env.Sh(script).Exits(status).Stdout)
}

func (s *survey) add(source, text string) {
	s.t.Helper()
	walkJSON(s.t, text, func(path string, value any) {
		key := jsonKey{source: source, path: arrayIndex.ReplaceAllString(path, "[]")}
		s.keys[key] = true
		if value != nil {
			key.kind = fmt.Sprintf("%T", value)
			s.keys[key] = true
		}
	})
}
