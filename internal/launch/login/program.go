package login

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/plm"
)

// DefaultAgent is the one agent that lets logins be made in process.
const DefaultAgent = "ssh : rsh"

// A Program is a remote shell: PROGRAM [OPTIONS] HOST COMMAND.
type Program struct {
	builtin bool                     // try in process first
	find    func() ([]string, error) // the path and the agent's own arguments
	extra   []string
}

// ParseProgram reads plm_ssh_agent: commands separated by ":", of which the first
// on PATH is used. extra holds the words of plm_ssh_args.
func ParseProgram(agent string, extra []string) (Program, error) {
	words, err := shell.Split(agent)
	if err != nil {
		return Program{}, fmt.Errorf("plm_ssh_agent: %w", err)
	}
	var candidates [][]string
	for len(words) > 0 {
		end := slices.Index(append(words, ":"), ":")
		if end == 1 { // a colon needs no spaces around it unless there are arguments
			for name := range strings.SplitSeq(words[0], ":") {
				candidates = append(candidates, []string{name})
			}
		} else {
			candidates = append(candidates, words[:end])
		}
		words = words[min(end+1, len(words)):]
	}
	candidates = slices.DeleteFunc(candidates, func(c []string) bool { return len(c) == 0 || c[0] == "" })
	if len(candidates) == 0 {
		return Program{}, errors.New("plm_ssh_agent is empty: name a remote shell, such as ssh, or leave it unset")
	}
	find := sync.OnceValues(func() ([]string, error) {
		for _, candidate := range candidates {
			if path, err := exec.LookPath(candidate[0]); err == nil {
				return slices.Concat([]string{path}, candidate[1:]), nil
			}
		}
		return nil, fmt.Errorf("plm_ssh_agent names %q, which is not an executable on PATH", agent)
	})
	p := Program{builtin: agent == DefaultAgent, find: find, extra: extra}
	if !p.builtin {
		_, err = find()
	}
	return p, err
}

func (p Program) start(t plm.Target, timeout time.Duration, command string, stderr io.Writer) (Session, error) {
	agent, err := p.find()
	if err != nil {
		return nil, err
	}
	// With no terminal of its own, and this, not even a wrapper's ssh can prompt.
	env := append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SSH_ASKPASS_REQUIRE=")
	}), "SSH_ASKPASS_REQUIRE=never")
	args := p.arguments(agent, t, timeout, command)
	session, err := startProcess(proc.Command{Args: args, Env: env, NoTerminal: true}, stderr)
	if err != nil {
		return nil, err
	}
	session.isLogin = true
	return session, nil
}

// arguments builds the command line. ssh keeps the first value that it is given
// for an option, so what we insist on comes first; but the last of -t and -T wins.
func (p Program) arguments(agent []string, t plm.Target, timeout time.Duration, command string) []string {
	var target []string
	if t.User != "" {
		target = append(target, "-l", t.User)
	}
	if t.Port != 0 {
		target = append(target, "-p", strconv.Itoa(t.Port))
	}
	if filepath.Base(agent[0]) != "ssh" {
		return slices.Concat(agent, p.extra, target, []string{t.Node, command})
	}
	first := []string{"-x", "-oBatchMode=yes"}
	if timeout != 0 {
		first = append(first, fmt.Sprintf("-oConnectTimeout=%.0f", math.Ceil(timeout.Seconds())))
	}
	return slices.Concat(agent[:1], first, target, agent[1:], p.extra, []string{"-T", t.Node, command})
}
