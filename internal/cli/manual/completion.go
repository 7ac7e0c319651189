package manual

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
)

// A completion is what may follow an option.
type completion struct {
	// count is the number of arguments. The rest describes the first.
	count          int
	files, folders bool
	words          string
}

func completionOf(o *cmdline.Option) completion {
	if !o.TakesValue() {
		return completion{}
	}
	c := completion{count: len(strings.Fields(o.Args)), words: o.Choices}
	c.files = strings.Contains(o.Args, "FILE") || o.Args == "DEST" || o.Args == "PIPE"
	c.folders = strings.HasPrefix(o.Args, "DIR")
	if name := o.Names[0]; name == "mca" || name == "prtemca" {
		for id := range params.Count {
			c.words += " " + id.Name()
		}
	}
	c.words = strings.TrimSpace(c.words)
	return c
}

func offered(tool cmdline.Tool) (options []*cmdline.Option) {
	for o := range cmdline.Options() {
		if o.Tools&tool != 0 && !o.Refused {
			options = append(options, o)
		}
	}
	return options
}

// bashScript walks the words before the cursor to learn whose turn it is: an
// option's argument, an option or the program, or the program's own argument.
const bashScript = `# Completion of %[1]s for bash.
_goprte_%[1]s() {
	local cur=${COMP_WORDS[COMP_CWORD]} i option= left=0 count=0 program=
	for ((i = 1; i < COMP_CWORD; i++)); do
		local word=${COMP_WORDS[i]}
		# bash splits words at : and =, which leaves no space beside them.
		if [[ $word == [:=] && $COMP_LINE != *" $word "* ]]; then
			[[ $program ]] || ((left++, count++))
		elif ((left > 0)); then
			((left--))
		elif [[ $word == : ]]; then
			program=
		elif [[ $program || $word != -* ]]; then
			program=1
		else
			option=${word#-} option=${option#-}
			case $option in
			%[2]s) left=1 ;;
			%[3]s) left=2 ;;
			esac
			count=$left
		fi
	done
	local IFS=$' \n'
	COMPREPLY=()
	if ((left > 0)); then
		((left == count)) || return 0
		case $option in
%[4]s		esac
	elif [[ $program ]]; then
		compopt -o default 2>/dev/null
	elif [[ $cur == -* ]]; then
		COMPREPLY=($(compgen -W '%[5]s' -- "$cur"))
	else
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -c -- "$cur")
	fi
	return 0
}
complete -F _goprte_%[1]s %[1]s
`

// Bash returns the completion of a tool that is installed under a name.
func Bash(tool cmdline.Tool, name string) string {
	var all []string
	var cases strings.Builder
	byCount := [3][]string{1: {"''"}, 2: {"''"}}
	for _, o := range offered(tool) {
		for _, n := range o.Names {
			all = append(all, cmdline.Dashed(n))
		}
		c := completionOf(o)
		byCount[c.count] = append(byCount[c.count], o.Names...)
		action := "compopt -o default 2>/dev/null"
		switch {
		case c.words != "":
			action = `COMPREPLY=($(compgen -W '` + c.words + `' -- "$cur"))`
		case c.folders:
			action = "compopt -o dirnames 2>/dev/null"
		case !c.files:
			continue
		}
		fmt.Fprintf(&cases, "\t\t%s) %s ;;\n", strings.Join(o.Names, "|"), action)
	}
	takeOne := strings.Join(byCount[1], "|")
	takeTwo := strings.Join(byCount[2], "|")
	return fmt.Sprintf(bashScript, name, takeOne, takeTwo, cases.String(), strings.Join(all, " "))
}

// Zsh returns the completion of a tool that is installed under a name.
func Zsh(tool cmdline.Tool, name string) string {
	quote := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`, "'", `'\''`, "$", `\$`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "#compdef %s\n\n_arguments -S", name)
	for _, o := range offered(tool) {
		c := completionOf(o)
		var args string
		for i, arg := range strings.Fields(o.Args)[:c.count] {
			action := " "
			switch {
			case i > 0:
			case c.words != "":
				action = "(" + quote(c.words) + ")"
			case c.folders:
				action = "_files -/"
			case c.files:
				action = "_files"
			}
			args += ":" + quote(arg) + ":" + action
		}
		help, _, _ := strings.Cut(o.Help, ". ")
		if short, _, cut := strings.Cut(help, ": "); cut && len(help) > 60 {
			help = short
		}
		for _, n := range o.Names {
			fmt.Fprintf(&b, " \\\n\t'*%s[%s]%s'", cmdline.Dashed(n), quote(help), args)
		}
	}
	if tool == cmdline.Prterun || tool == cmdline.Prun {
		b.WriteString(" \\\n\t'(-)1:program:_command_names -e' '*::arguments:_files'")
	}
	return b.String() + "\n"
}
