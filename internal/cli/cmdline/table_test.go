package cmdline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These tests, and those of reads_test.go, fail for an option or a parameter that is
// documented but never read. An option must change the Command, each field of which some
// command must read; and so on down to the fields of the job and the parameters.

func TestEveryNameIsUsedOnce(t *testing.T) {
	seen := map[string]bool{}
	for o := range Options() {
		assert.NotEmpty(t, o.Help, o.Names)
		assert.NotZero(t, o.Tools, o.Names)
		for _, name := range o.Names {
			assert.False(t, seen[name], name)
			seen[name] = true
		}
	}
	for _, name := range oneDash {
		assert.True(t, seen[name], name)
	}
}

// examples holds an argument for each option whose Args do not suggest one. What
// comes before a bar is needed for the option to make a difference.
var examples = map[string]string{
	"app":                "apps",
	"bind-to":            "core",
	"controller-wait":    "--journal dir|1",
	"cpu-set":            "0",
	"disable-recovery":   "--enable-recovery|",
	"display":            "allocation",
	"forward-signals":    "USR1",
	"fwd-environment":    "",
	"genvlist":           "HOME",
	"halt-on-error":      "--tasks file|",
	"help":               "",
	"key-file":           "--resources file|key",
	"map-by":             "node",
	"mca":                "plm_ssh_args a",
	"memory-alloc-kinds": "system,cuda:device",
	"mem-per-rank":       "1G",
	"membind":            "bind:0",
	"output":             "tag",
	"personality":        "torch",
	"ppr":                "1:node",
	"preload-binary":     "",
	"prtemca":            "plm_ssh_args a",
	"rank-by":            "node",
	"rankfile":           "ranks",
	"results":            "--tasks file|out",
	"resume":             "--tasks file --results out|",
	"runtime-options":    "timeout=2",
	"session-id":         "2",
	"set-env":            "A=1",
	"stdin":              "all",
	"stream-buffering":   "0",
	"tasks":              "file",
	"topology":           "--launcher local|file",
	"tune":               "tune",
	"with-ft":            "ulfm",
	"x":                  "A=1",
}

func TestEveryOptionDoesSomething(t *testing.T) {
	inFolder(t, map[string]string{
		"file":  "node\n",
		"apps":  "other\n",
		"ranks": "rank 0=a slot=0\n",
		"tune":  "btl = self\n",
	})
	for o := range Options() {
		for _, tool := range Tools {
			if o.Tools&tool != 0 {
				tryOption(t, o, tool)
			}
		}
	}
}

func tryOption(t *testing.T, o *Option, tool Tool) {
	args, listed := examples[o.Names[0]]
	if !listed && o.TakesValue() {
		args = strings.Repeat("file ", len(strings.Fields(o.Args)))
		if o.Args == "N" || o.Args == "SECONDS" {
			args = "2"
		}
	}
	before := tool.String()
	if needed, rest, ok := strings.Cut(args, "|"); ok {
		before = before + " " + needed
		args = rest
	}
	if tool == Prted {
		before = "prted --controller head --key-file first"
	}
	program := func(line string) string {
		if tool&jobs == 0 || strings.Contains(line, "--tasks") || strings.Contains(line, "--app ") || o.Names[0] == "help" {
			return line
		}
		return line + " ./file"
	}
	line := program(before + " --" + o.Names[0] + " " + args)
	with, err := try(line, "HOME=/nowhere")
	switch {
	case o.Refused:
		assert.ErrorContains(t, err, "--"+o.Names[0]+" is not supported: ", line)
	case !assert.NoError(t, err, line):
	case o.set == nil:
		assert.Regexp(t, "is always so|is so unless|Changes nothing", o.Help, "an option that does nothing must say so")
	default:
		without, _ := try(program(before), "HOME=/nowhere")
		for _, cmd := range []*Command{with, without} {
			if cmd != nil {
				cmd.defaults = nil
			}
		}
		assert.NotEqual(t, without, with, line)
	}
}
