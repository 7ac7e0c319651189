// Package prteinfo is the command that describes an installation, in the lines that
// scripts look for in PRRTE's.
package prteinfo

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/cli/params"
)

// Summary says what the command does.
const Summary = "Describe this installation: its version, folders, launchers and parameters"

// follows is the release of PRRTE whose commands ours were compared with. Workflow systems
// read it to choose their options.
const follows = "3.0.14"

// Options say what to print. With none it is all but the parameters.
type Options struct {
	all, version, versions, arch, config, hostname, parsable, help bool
	path, param                                                    string
}

// Flags returns the options that set o.
func (o *Options) Flags(name string) *pflag.FlagSet {
	f := pflag.NewFlagSet(name, pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.BoolVarP(&o.all, "all", "a", false, "Print everything, with the parameters")
	f.BoolVarP(&o.version, "version", "V", false, "Print goprte's version")
	f.BoolVar(&o.versions, "show-version", false, "Print the versions of PRRTE's commands, of goprte and of PMIx")
	f.BoolVar(&o.arch, "arch", false, "Print the architecture")
	f.BoolVarP(&o.config, "config", "c", false, "Print how it was built")
	f.BoolVar(&o.hostname, "hostname", false, "Print the host that it was built on, which is not recorded")
	f.StringVar(&o.path, "path", "", "Print a `FOLDER`: prefix, bindir, mandir, sysconfdir or all")
	f.StringVar(&o.param, "param", "", "Print the parameters that begin with `FRAMEWORK[:COMPONENT]`, or all")
	f.BoolVar(&o.parsable, "parsable", false, "Print NAME:VALUE lines; also --parseable")
	f.BoolVarP(&o.help, "help", "h", false, "Print this")
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.NewReplacer("parseable", "parsable", "params", "param").Replace(name))
	})
	return f
}

// A fact is one line: its label for people, its name for programs, and its value.
type fact struct{ label, name, value string }

// Main runs the command, and returns its exit status.
func Main(name string, args []string, stdout, stderr io.Writer) int {
	var o Options
	flags := o.Flags(name)
	err := flags.Parse(args)
	var facts []fact
	if err == nil {
		facts, err = o.facts(flags.Args())
	}
	if err != nil {
		fmt.Fprintf(stderr, "%s: %v; see %[1]s --help\n", name, err)
		return api.StatusUsage
	}
	w := bufio.NewWriter(stdout)
	switch {
	case o.help:
		fmt.Fprintf(w, "Usage: %s [OPTION]...\n%s.\n\n%s", name, Summary, flags.FlagUsages())
	case o.version:
		fmt.Fprintf(w, "%s (goprte) %s\n", name, build.Version())
	default:
		for _, f := range facts {
			if o.parsable {
				fmt.Fprintf(w, "%s:%s\n", f.name, f.value)
			} else {
				fmt.Fprintf(w, "%24s: %s\n", f.label, f.value)
			}
		}
	}
	if err := w.Flush(); err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", name, err)
		return api.StatusFailure
	}
	return 0
}

func (o *Options) facts(words []string) (facts []fact, err error) {
	if o.param != "" && len(words) == 1 { // The component is a word of its own in older scripts.
		o.param += ":" + words[0]
	} else if len(words) > 0 && !o.versions { // PRRTE's takes a part and a form, and there is one of each.
		return nil, fmt.Errorf("%q is not an option", words[0])
	}
	usual := o.all || *o == Options{parsable: o.parsable}
	add := func(wanted bool, more ...fact) {
		if wanted || usual {
			facts = append(facts, more...)
		}
	}
	add(o.versions,
		fact{"PRTE", "prte:version:full", follows},
		fact{"PRTE repo revision", "prte:version:repo", "goprte " + build.Version()},
		fact{"PMIx", "pmix:version:full", "goprte's own server, for OpenPMIx 3 and later"})
	paths, err := folders(cmp.Or(o.path, "all"))
	add(o.path != "", paths...)
	add(o.arch || o.config, fact{"Configured architecture", "config:arch", runtime.GOARCH + "-" + runtime.GOOS})
	add(o.hostname || o.config, fact{"Configure host", "config:host", "not recorded"})
	add(o.config, fact{"Compiler", "compiler:go", runtime.Version()})
	add(false, components("plm", "flux local lsf pals pbs sge slurm ssh")...)
	add(false, components("ras", "flux lsf pbs sge slurm")...)
	if o.all || o.param != "" {
		listed, unknown := parameters(cmp.Or(o.param, "all"))
		return append(facts, listed...), errors.Join(err, unknown)
	}
	return facts, err
}

func folders(which string) ([]fact, error) {
	executable, err := os.Executable()
	prefix := filepath.Dir(filepath.Dir(executable))
	all := []fact{
		{"Prefix", "path:prefix", prefix},
		{"Bindir", "path:bindir", filepath.Dir(executable)},
		{"Mandir", "path:mandir", filepath.Join(prefix, "share/man")},
		{"Sysconfdir", "path:sysconfdir", filepath.Dir(params.SystemPath)},
	}
	all = slices.DeleteFunc(all, func(f fact) bool { return which != "all" && f.name != "path:"+which })
	if len(all) == 0 {
		return nil, fmt.Errorf("there is no folder %q", which)
	}
	return all, err
}

func components(framework, names string) (facts []fact) {
	for name := range strings.FieldsSeq(names) {
		facts = append(facts, fact{"MCA " + framework, "mca:" + framework, name})
	}
	return facts
}

// parameters lists those of a framework, or of some of its components.
func parameters(which string) (facts []fact, err error) {
	framework, list, _ := strings.Cut(which, ":")
	for id := range params.Count {
		wanted := framework == "all"
		for component := range strings.SplitSeq(list, ",") {
			prefix := strings.TrimSuffix(framework+"_"+component, "_all")
			wanted = wanted || strings.HasPrefix(id.Name()+"_", prefix)
		}
		if wanted {
			facts = append(facts, fact{"MCA parameter", "mca:param", id.Name() + ": " + params.Table[id].Summary()})
		}
	}
	if len(facts) == 0 {
		return nil, fmt.Errorf("no parameter belongs to %q", which)
	}
	return facts, nil
}
