// Command generate writes what is made from the tables of options.
//
//	generate docs DIR            refresh the tables in the pages under DIR
//	generate share DIR VERSION   write man pages and completions under DIR
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/manual"
	"github.com/goprte/goprte/internal/cli/prtectl"
)

func main() {
	err := errors.New("usage: generate docs DIR | generate share DIR VERSION")
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "docs":
		err = docs(args[1])
	case len(args) == 3 && args[0] == "share":
		err = share(args[1], args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func docs(dir string) error {
	for name, tables := range manual.Tables() {
		page, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		if err := write(dir, name, manual.Update(string(page), tables)); err != nil {
			return err
		}
	}
	return nil
}

func share(dir, version string) error {
	var errs []error
	add := func(name, text string) { errs = append(errs, write(dir, name, text)) }
	addManPage := func(name, page string) { add("man/man1/"+name+".1", page) }
	addCompletions := func(name, bash, zsh string) {
		add("bash-completion/completions/"+name, bash)
		add("zsh/site-functions/_"+name, zsh)
	}
	for _, tool := range cmdline.Tools {
		names := []string{tool.String()}
		if tool == cmdline.Prterun {
			names = append(names, "goprterun", "mpirun", "mpiexec")
		}
		for _, name := range names {
			addManPage(name, manual.ManPage(tool, name, version))
			addCompletions(name, manual.Bash(tool, name), manual.Zsh(tool, name))
		}
	}
	for _, name := range []string{"prte-info", "prte_info"} {
		addManPage(name, manual.InfoManPage(name, version))
	}
	var bash, zsh strings.Builder
	root := prtectl.Root()
	errs = append(errs, root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh))
	addCompletions("prtectl", bash.String(), zsh.String())
	pages, err := manual.PrtectlManPages(version)
	for name, page := range pages {
		addManPage(name, page)
	}
	return errors.Join(append(errs, err)...)
}

func write(dir, name, text string) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
