// Package pals starts daemons through HPE's Parallel Application Launch
// Service, with one mpiexec or aprun for each launch. The allocation comes from
// another manager, usually PBS.
package pals

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/plm"
)

// maxHostsArgument is the longest list of hosts that goes in an argument rather than a
// file. Linux takes 128 KiB for one argument, and may take no more for them all.
const maxHostsArgument = 32 << 10

// Find returns the path of the first launcher on $PATH that is known to be
// PALS: an aprun, or an mpiexec that is installed under a folder named pals or
// beside palstat. Every MPI has an mpiexec, and so may goprte.
func Find(getenv func(string) string) (string, error) {
	for _, path := range candidates(getenv) {
		installed, _ := filepath.EvalSymlinks(path)
		_, err := os.Stat(filepath.Join(filepath.Dir(installed), "palstat"))
		if err == nil || filepath.Base(path) == "aprun" || strings.Contains(installed, "/pals/") {
			return path, nil
		}
	}
	return "", errors.New("no mpiexec or aprun of PALS is on PATH")
}

// candidates lists each mpiexec and aprun on $PATH that is not goprte's.
func candidates(getenv func(string) string) []string {
	var paths []string
	self, _ := os.Stat("/proc/self/exe")
	for _, dir := range filepath.SplitList(getenv("PATH")) {
		for _, name := range []string{"mpiexec", "aprun"} {
			path, err := searchpath.Find(name, dir, "")
			if err != nil {
				continue
			}
			file, _ := os.Stat(path)
			if target, _ := filepath.EvalSymlinks(path); !os.SameFile(file, self) && filepath.Base(target) != "prterun" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// New returns a launcher for the enclosing job. Where Find knows of no PALS, it
// takes the caller's word and uses the first mpiexec.
func New(d plm.Daemon, opts batchlaunch.Options) plm.Launcher {
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		program, err := Find(os.Getenv)
		if err != nil {
			others := candidates(os.Getenv)
			if len(others) == 0 {
				return nil, fmt.Errorf("cannot launch through PALS: %w; load the module cray-pals", err)
			}
			program = others[0]
		}
		// command runs the executable where it is, or has PALS send a copy.
		command := func(targets []plm.Target, send bool) batchlaunch.Command {
			count := strconv.Itoa(len(targets))
			nodes := batchlaunch.Nodes(targets)
			hosts := strings.Join(nodes, ",")
			option, aprunOption := "--hosts", "-L"
			var list string
			if len(hosts) > maxHostsArgument {
				list = strings.Join(nodes, "\n") + "\n"
				hosts = batchlaunch.ListPath
				option, aprunOption = "--hostfile", "-l"
			}
			args := []string{program, "--np", count, "--ppn", "1", option, hosts, "--cpu-bind", "none", "--no-transfer"}
			if filepath.Base(program) == "aprun" {
				args = []string{program, "-n", count, "-N", "1", aprunOption, hosts, "--cc", "none", "-b"}
			}
			if send {
				args = args[:len(args)-1]
			}
			return batchlaunch.Command{Targets: targets, Args: slices.Concat(args, opts.Args, daemon), List: list}
		}
		first := command(targets, false)
		first.Fallback = func(f batchlaunch.Failure) (batchlaunch.Command, bool) {
			return command(f.Targets, true), f.DaemonMissing && len(d.Command) == 0
		}
		return []batchlaunch.Command{first}, nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands})
}
