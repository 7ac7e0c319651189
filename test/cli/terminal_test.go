package cli

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// A terminal is a pseudo-terminal with a command on it, as a person would have.
type terminal struct {
	*harness.Process
	t    *testing.T
	keys *os.File

	mu     sync.Mutex
	screen []byte
	seen   int // how much of screen expect has passed
}

func onTerminal(t *testing.T, e *harness.Env, args ...string) *terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		need.Missing(t, "a pseudo-terminal")
	}
	t.Cleanup(func() { master.Close() })
	raw, err := master.SyscallConn()
	require.NoError(t, err)
	var number uint32
	require.NoError(t, raw.Control(func(fd uintptr) {
		require.NoError(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		require.NoError(t, unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 100}))
		number, err = unix.IoctlGetUint32(int(fd), unix.TIOCGPTN)
	}))
	require.NoError(t, err)
	slave, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer slave.Close()

	cmd := e.With("TERM=xterm", "NO_COLOR=", "HISTFILE=").Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true
	term := &terminal{Process: e.StartCmd(cmd), t: t, keys: master}
	go func() { _, _ = io.Copy(term, master) }()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the terminal shows %q", term.text())
		}
	})
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen = append(term.screen, p...)
	return len(p), nil
}

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.screen)
}

func (term *terminal) press(keys string) {
	_, err := io.WriteString(term.keys, keys)
	require.NoError(term.t, err)
}

// expect waits for the pattern to show after what was last expected, and returns
// its last group.
func (term *terminal) expect(pattern string) (group string) {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	harness.Eventually(term.t, pattern, func() bool {
		text := term.text()[term.seen:]
		at := re.FindStringSubmatchIndex(text)
		if at != nil {
			group = text[at[len(at)-2]:at[len(at)-1]]
			term.seen = term.seen + at[1]
		}
		return at != nil
	})
	return group
}

func TestAPromptShowsAtOnce(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		const script = `test -t 1 && printf 'name? '; read name; echo "hello $name"`
		term := onTerminal(t, e, run("-n", "1", "-l", "sh", "-c", script)...)
		term.expect(`\[0\]<stdout>: name\? $`)
		term.press("you\n")
		term.expect(`^you\r\nhello you\r\n`)
		term.Wait().OK()
	})
}

func TestJobControl(t *testing.T) {
	e := harness.New(t)
	e.Write("rank", "#!/bin/sh\necho rank $$ under $PPID\nexec sed -u 's/^/read /'\n")
	term := onTerminal(t, e, need.Program(t, "bash"), "--norc", "--noediting", "-i")

	// In the background it leaves the keyboard to the shell, and is not stopped.
	term.press("prterun -n 1 ./rank &\n")
	rank, _ := strconv.Atoi(term.expect(`rank (\d+)`))
	launcher, _ := strconv.Atoi(term.expect(`under (\d+)\r`))
	term.press("echo $((6 * 7))\n")
	term.expect(`42\r`)
	assert.True(t, running(state(launcher)))

	term.press("fg\n")
	term.expect(`prterun -n 1 ./rank\r`)
	term.press("one\n")
	term.expect(`read one`)

	term.press("\x1a")
	term.expect(`Stopped`)
	await(t, "both to stop", []int{rank, launcher}, stopped)
	term.press("bg\n")
	await(t, "both to go on", []int{rank, launcher}, running)
	term.press("echo $((7 * 7)); fg\n")
	term.expect(`49\r\s+prterun`)
	term.press("two\n")
	term.expect(`read two`)

	term.press("\x03")
	term.expect(`stopped by SIGINT`)
	term.expect(`[#$] $`) // Until the prompt, a thread of the launcher may still read the keys.
	await(t, "both to go", []int{rank, launcher}, gone)
	term.press("exit\n")
	term.Wait().Exits(130)
}

func TestASlowLaunchShowsWhatItWaitsFor(t *testing.T) {
	e := harness.New(t)
	agent := e.Write("slow", "#!/bin/sh\nuntil test -e "+e.Path("go")+"; do sleep 0.02; done\nexec prted \"$@\"\n")
	launch := []string{"prterun", "--launcher", "local", "--launch-agent", agent, "-H", "n[1-3]", "echo", "hi"}

	e.With("MPIEXEC_TIMEOUT=0.1").Run(launch...).Exits(110, "no word from n[1-3]")

	term := onTerminal(t, e, launch...)
	term.expect(`waiting for n\[1-3\]`)
	term.press("\x03")
	term.Wait().Exits(130)

	term = onTerminal(t, e, launch...)
	term.expect(`waiting for n\[1-3\]`)
	e.Write("go", "")
	term.expect("\r\x1b\\[Khi\r\n")
	term.Wait().OK()
}

func TestTasksShowABar(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "true\nfalse\nsh -c 'until test -e go; do sleep 0.02; done'\n")
	term := onTerminal(t, e, "prterun", "--tasks", "tasks")
	term.expect(`\[#+-+\] 2/3 done, 1 running, 1 failed, [\d.]+/\w+, \w+ left`)
	e.Write("go", "")
	term.expect("\r\x1b\\[Kprterun: 2 tasks succeeded and 1 failed")
	term.Wait().Exits(1)
}

func TestWatchColoursOnlyATerminalThatWantsIt(t *testing.T) {
	e := harness.New(t)
	e.Start("prte", "--launcher", "local", "-H", "a:2,b", "--report-pid", "dvm").AwaitLine("DVM ready")
	e = e.With("PRTE_DVM=pid:file:dvm")
	watch := []string{"prtectl", "status", "--watch"}
	coloured := onTerminal(t, e, watch...)
	plain := onTerminal(t, e, append([]string{"env", "NO_COLOR=1"}, watch...)...)
	piped := e.Start(watch...)
	coloured.expect("0 of 3 in use")
	plain.expect("0 of 3 in use")
	piped.AwaitLine("0 of 3 in use")

	e.Run("prtectl", "drain", "b", "noisy").OK()
	coloured.expect("\x1b\\[33mb +drained.*noisy")
	plain.expect(`node_drained +b`)
	piped.AwaitLine("noisy")
	assert.NotRegexp(t, "\x1b\\[\\d+m", plain.text())
	assert.False(t, strings.Contains(piped.Stdout(), "\x1b"))
	coloured.press("\x03")
	coloured.Wait().Exits(130)
}
