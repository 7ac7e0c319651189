// Package journal tests DVMs that outlive their controllers, through the real commands.
package journal

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// untilGo is a shell command that waits for the file "go".
const untilGo = "until test -e go; do sleep 0.02; done"

// A dvm is a running prte with the journal "j". Its Env's tools use it.
type dvm struct {
	*harness.Env
	t    *testing.T
	prte *harness.Process
}

func start(t *testing.T, e *harness.Env, args ...string) *dvm {
	t.Helper()
	p := e.Start(append([]string{"prte", "--journal", "j", "--report-pid", "pid"}, args...)...)
	p.AwaitLine("DVM ready")
	d := &dvm{Env: e.With("PRTE_DVM=pid:file:" + e.Path("pid")), t: t, prte: p}
	d.Env = e.With("PRTE_DVM=" + d.status().Name)
	return d
}

func (d *dvm) json(into any, verb ...string) {
	d.t.Helper()
	require.NoError(d.t,
		json.Unmarshal([]byte(d.Run(append([]string{"prtectl", "--json"}, verb...)...).OK().Stdout), into))
}

func (d *dvm) status() (s client.Status) {
	d.json(&s, "status")
	return s
}

// signal sends a signal to the controller, and returns its pid.
func (d *dvm) signal(name string) int {
	pid := d.status().Pid
	d.Sh(fmt.Sprintf("kill -%s %d", name, pid)).OK()
	return pid
}

// crash kills the controller, and waits for the next.
func (d *dvm) crash() { require.NotEqual(d.t, d.signal("KILL"), d.status().Pid) }

func (d *dvm) end() {
	d.t.Helper()
	d.Run("pterm").OK()
	d.prte.Wait().OK()
}

func (d *dvm) detach(args ...string) string {
	d.t.Helper()
	return d.Run(append([]string{"prun", "--detach"}, args...)...).OK().Lines()[0]
}

// history returns "NAME STATE EXIT" for each job of the journal.
func (d *dvm) history() (lines []string) {
	var jobs []client.JobInfo
	d.json(&jobs, "jobs", "--journal", "j")
	for _, j := range jobs {
		line := j.Name + " " + string(j.State)
		if j.Exit != nil {
			line += fmt.Sprint(" ", *j.Exit)
		}
		lines = append(lines, line)
	}
	return lines
}

func (d *dvm) await(file string) { d.Sh("until test -s " + file + "; do sleep 0.02; done").OK() }

// counting prints numbered lines until the file "go" exists, and then how many it has printed.
const counting = `i=0; until test -e go; do i=$((i+1)); echo $PMI_RANK $i; done; echo $PMI_RANK $((i+1)) last`

// exact requires that each rank's lines of counting have all come, once and in order.
func exact(t *testing.T, out harness.Result, ranks int) {
	t.Helper()
	next, finished := map[int]int{}, 0
	for line := range strings.Lines(out.Stdout) {
		var rank, number int
		_, err := fmt.Sscan(line, &rank, &number)
		require.NoError(t, err, line)
		next[rank]++
		require.Equal(t, next[rank], number, "rank %d", rank)
		finished += strings.Count(line, "last")
	}
	require.Equal(t, ranks, finished)
}

func TestAllGoesOnAfterTheControllerCrashes(t *testing.T) {
	d := start(t, harness.New(t), "--launcher", "local", "--host", "localhost:1,a:1,b:1,c:1,d:1", "--prtemca",
		"rml_base_radix", "2")
	reservation := d.Run("prtectl", "reserve", "--host", "c", "--time", "1000").OK().Lines()[0]
	d.Run("prtectl", "drain", "d", "for repair").OK()
	running := d.Start("prun", "-n", "3", "sh", "-c", counting+"; test $PMI_RANK != 9")
	running.AwaitLine("2 100")
	for i := range 5 {
		d.detach("--queue", "-n", "3", "sh", "-c", fmt.Sprint("test $PMI_RANK != 0 || echo ", i, " >>order"))
	}
	events := d.Start("prtectl", "events")
	events.AwaitLine("node_drained")
	before := d.Run("prtectl", "reservations", "--json").OK().Stdout + d.Run("prtectl", "nodes").OK().Stdout
	for range 3 {
		d.crash()
	}
	assert.Equal(t, before, d.Run("prtectl", "reservations", "--json").OK().Stdout+d.Run("prtectl", "nodes").OK().Stdout)
	d.Write("go", "")
	out := running.Wait().OK()
	exact(t, out, 3)
	assert.Equal(t, 1, strings.Count(out.Stderr, "controller is away"), out.Stderr)
	d.Run("prtectl", "wait", "--all").OK()
	assert.Equal(t, "0\n1\n2\n3\n4\n", d.Read("order"))
	d.Run("prun", "--alloc-id", reservation, "true").OK()
	d.end()
	assert.Equal(t, 7, strings.Count(events.Wait().OK().Stdout, "job_ended"))
}

func TestTasksRunOnceAmongCrashes(t *testing.T) {
	d := start(t, harness.New(t), "--launcher", "local", "--host", "localhost:2,a:2")
	var tasks, want strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&tasks, "sh -c 'echo %d >>ran'\n", i)
		fmt.Fprintln(&want, i)
	}
	d.Write("tasks", tasks.String())
	p := d.Start("prun", "--tasks", "tasks")
	d.await("ran")
	for p.Running() {
		d.crash()
		d.Sh("n=$(wc -l <ran); until test $(wc -l <ran) -ge $((n < 1400 ? n + 100 : 1500)); do sleep 0.01; done").OK()
	}
	p.Wait().OK()
	assert.Equal(t, want.String(), d.Sh("sort -n ran").Stdout)
	d.end()
	assert.Len(t, d.history(), 1500)
}

func TestAStoppedControllerIsReplaced(t *testing.T) {
	d := start(t, harness.New(t), "--prtemca", "prte_link_timeout", "2")
	stopped := d.signal("STOP")
	d.Run("prun", "-n", "1", "true").OK()
	assert.NoDirExists(t, fmt.Sprint("/proc/", stopped))
	d.end()
}

func TestASecondPrteIsRefused(t *testing.T) {
	d := start(t, harness.New(t))
	d.Run("prte", "--journal", "j").Exits(1, "is in use by the prte on "+d.status().Host)
	d.Run("prun", "-n", "1", "true").OK()
	d.end()
}

func TestTheJournalIsTheHistory(t *testing.T) {
	e := harness.New(t)
	d := start(t, e.With("SECRET=hidden"))
	d.Run("prun", "-n", "1", "--name", "good", "true").OK()
	bad := d.detach("-n", "1", "--name", "bad", "sh", "-c", "exit 3")
	d.Run("prtectl", "wait", bad).Exits(3)
	assert.Equal(t, []string{"good ended 0", "bad ended 3"}, d.history())
	first := d.status().Name
	d.end()
	assert.Empty(t, e.Sh("grep -l hidden j/*").Stdout)
	assert.Equal(t, "700\n600\n600\n", e.Sh("stat -c %a j j/*").Stdout)

	d = start(t, e)
	assert.NotEqual(t, first, d.status().Name)
	d.Run("prtectl", "wait", bad).Exits(3)
	assert.Equal(t, d.status().Name+"@3", d.detach("-n", "1", "--name", "next", "--after", "good", "true"))
	d.Run("prtectl", "wait", "next").OK()
	d.end()
	assert.Equal(t, []string{"good ended 0", "bad ended 3", "next ended 0"}, d.history())
	assert.Contains(t, e.Run("prtectl", "jobs", "--journal", "j", "bad").OK().Stdout, "exited with status 3")
	events := e.Run("prtectl", "events", "--journal", "j").OK().Stdout
	assert.Equal(t, []int{3, 2}, []int{strings.Count(events, "job_ended"), strings.Count(events, "dvm_ended")})
}

func TestASignalLeavesTheQueueForTheNextDVM(t *testing.T) {
	e := harness.New(t)
	d := start(t, e, "--host", "localhost:2")
	d.detach("--name", "once", "-n", "1", "sh", "-c", "echo >once; "+untilGo)
	d.detach("--name", "again", "-n", "1", "--retries", "1", "sh", "-c", "echo $PRTE_ATTEMPT >>again; "+untilGo)
	d.detach("--name", "queued", "-n", "1", "--after", "again", "cp", "again", "copy")
	d.await("once")
	d.await("again")
	d.prte.Signal(syscall.SIGTERM)
	d.prte.Wait().Exits(143)
	e.Write("go", "")
	d = start(t, e)
	d.Run("prtectl", "wait", "queued").OK()
	assert.Equal(t, "1\n2\n", e.Read("copy"))
	d.end()
	assert.Equal(t, []string{"once ended 1", "again ended 1", "queued ended 0", "again ended 0"}, d.history())
}

func TestDamageIsRefusedAndATearIsNot(t *testing.T) {
	e := harness.New(t)
	d := start(t, e)
	d.Run("prun", "-n", "1", "--name", "kept", "true").OK()
	d.end()
	whole := e.Read("j/log.1")
	middle := len(whole) / 2
	for text, phrase := range map[string]string{
		whole[:middle] + "XX" + whole[middle+2:]:                "log.1 is damaged at byte",
		whole[:middle]:                                          "log.1 is damaged at byte",
		strings.Replace(whole, "journal 1\n", "journal 2\n", 1): "log.1 has version 2",
		"my thesis\n":                                           "is no journal",
	} {
		require.NoError(t, os.WriteFile(e.Path("j/log.1"), []byte(text), 0o600))
		before := e.Sh("cksum j/*").Stdout
		e.Run("prte", "--journal", "j").Exits(1, phrase)
		e.Run("prtectl", "jobs", "--journal", "j").Exits(1, phrase)
		assert.Equal(t, before, e.Sh("cksum j/*").Stdout)
	}
	require.NoError(t, os.WriteFile(e.Path("j/log.1"), []byte(whole[:len(whole)-3]), 0o600))
	d = start(t, e)
	assert.Equal(t, []string{"kept ended 0"}, d.history())
	d.end()
}

func TestTheFolderMustBePrivate(t *testing.T) {
	e := harness.New(t)
	e.Sh("mkdir -m 777 open; mkdir -m 755 used; touch used/notes; mkdir -m 700 real linked; ln -s real link; " +
		"ln -s ../victim linked/log.1").OK()
	for folder, phrase := range map[string]string{
		"open": "open to other users", "used": "chmod 700", "link": "symbolic link", "link/": "symbolic link",
		"linked": "log.1 is a symbolic link",
	} {
		e.Run("prte", "--journal", folder).Exits(1, phrase)
	}
	assert.NoFileExists(t, filepath.Join(e.Dir, "victim"))
	e.Run("prte", "--controller-wait", "5").Exits(2, "needs --journal")
}

// The log in testdata was written by the first release that had journals. It has one job that has
// ended, one that ran with a retry left, and one that waited for that.
func TestAJournalOfVersion1Opens(t *testing.T) {
	e := harness.New(t)
	e.Sh("mkdir -m 700 j && install -m 600 " + filepath.Join(harness.Root(t), "test/journal/testdata/log.1") + " j").OK()
	d := start(t, e)
	assert.Equal(t, "kept 1\n", d.Run("prtectl", "attach", "queued").OK().Stdout)
	d.end()
	assert.Equal(t, []string{"done ended 3", "running ended 1", "queued ended 0", "running ended 0"}, d.history())
}
