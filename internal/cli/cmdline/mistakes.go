package cmdline

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/searchpath"
)

// This file knows the mistakes that make a valid command line mean something else.
// Each gets a warning and no more, since the user may mean it: a program need
// not exist on this host, and may take any arguments.

const digits = "0123456789"

// warnOfMistakes looks over a context whose command has just been read.
func (p *parser) warnOfMistakes() {
	if p.err != nil {
		return
	}
	program, args := p.app.Command[0], p.app.Command[1:]
	if advice := p.mistakenProgram(program); advice != "" && !p.runnable(program) {
		p.warnf("%q is taken as the program; %s", program, advice)
	}
	if !p.app.counted && len(args) > 1 && args[0] == "-np" {
		p.warnf("-np follows %s, and so is its argument; options go before the program", program)
	}
	if !p.inTask {
		return
	}
	if !p.app.counted && slices.Contains([]string{"mpirun", "mpiexec", "srun"}, program) {
		p.warnf("a task is already launched for you; drop %s, and begin the line with its options", program)
	}
	if i := slices.IndexFunc(args, isShellOperator); i >= 0 {
		p.warnf("a task has no shell, so %s is only an argument; write sh -c '...'", args[i])
	}
}

func isShellOperator(word string) bool {
	return slices.Contains([]string{">", ">>", "<", "|", "&&", "||", "2>", "2>&1", "&"}, word)
}

// mistakenProgram says what was probably meant by a word that looks like no program.
func (p *parser) mistakenProgram(word string) string {
	name, _, assigns := strings.Cut(word, "=")
	switch {
	case p.continuesHosts(word):
		return "join hosts with commas and no spaces"
	case strings.Trim(word, digits) == "" && p.option == "-x":
		return "set a variable with -x NAME=VALUE"
	case strings.Trim(word, digits) == "":
		return "for that many ranks write -n " + word
	case assigns && !strings.ContainsAny(name, "/ "):
		return "to set a variable write -x " + word
	case strings.Contains(word, " "):
		return "drop the quotes, or put sh -c before them"
	}
	switch filepath.Ext(word) {
	case ".c", ".cc", ".cpp", ".cxx", ".f", ".f90", ".F90":
		return "compile it first, as with mpicc, and name the result"
	case ".py":
		return "put python3 before it"
	}
	return ""
}

// continuesHosts reports whether word looks like more of the list of hosts before it.
func (p *parser) continuesHosts(word string) bool {
	lists := p.app.Hosts.Lists
	if len(lists) == 0 || !slices.Contains([]string{"H", "host", "hosts"}, strings.TrimLeft(p.option, "-")) {
		return false
	}
	list := lists[len(lists)-1]
	stem := strings.TrimRight(word, digits+":")
	return strings.HasSuffix(list, ",") || stem != word && stem != "" && strings.HasPrefix(list, stem)
}

// runnable reports whether this host could start the program, or cannot tell.
func (p *parser) runnable(program string) bool {
	search, _ := p.getenv("PATH")
	_, err := searchpath.Find(program, p.app.Path+":"+search+":.", p.in.Dir)
	return err == nil || p.app.Dir != "" || p.cmd.Job.ExecAgent != nil
}

// isHostfile reports whether a value of --host names a hostfile. A name that ends
// in a digit is a host's, even if a log is called after it.
func isHostfile(value string) bool {
	const largest = 1 << 20
	if strings.ContainsAny(value, ",:") || strings.TrimRight(value, digits) != value && !strings.Contains(value, "/") {
		return false
	}
	if info, err := os.Stat(value); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	data, _ := os.ReadFile(value) // What cannot be read names no host.
	_, err := hostfile.Parse(value, data)
	return err == nil
}
