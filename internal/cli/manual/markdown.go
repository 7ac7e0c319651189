// Package manual renders the tables of options, parameters and verbs as the
// pages under docs/, as man pages, and as completions for bash and zsh. No
// command links it; contrib/packaging/generate and the tests do.
package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
)

// Marker ends the part of a page that people write. Tables fill the rest.
const Marker = "<!-- The rest of this page is made from the tables in the code by \"make docs\". -->\n"

// Tables returns the generated part of each page, by the page's name in docs/.
func Tables() map[string]string {
	return map[string]string{"options.md": optionTables(), "parameters.md": parameterTables()}
}

// Update returns a page with its generated part replaced.
func Update(page, tables string) string {
	written, _, _ := strings.Cut(page, Marker)
	return written + Marker + tables
}

func row(b *strings.Builder, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(b, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	b.WriteString("|\n")
}

func heading(b *strings.Builder, title string, columns ...string) {
	fmt.Fprintf(b, "\n## %s\n\n", title)
	row(b, columns...)
	b.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func prose(text string) string {
	return strings.NewReplacer("*", `\*`, "$", `\$`, "~", `\~`).Replace(text)
}

func optionTables() string {
	var b strings.Builder
	for _, section := range cmdline.Table {
		if !slices.ContainsFunc(section.Options, func(o cmdline.Option) bool { return !o.Refused }) {
			continue
		}
		heading(&b, section.Title, "Option", "Commands", "Meaning")
		for _, o := range section.Options {
			if !o.Refused {
				row(&b, "`"+o.Usage()+"`", strings.ReplaceAll(o.Tools.String(), " or ", ", "), prose(o.Help))
			}
		}
	}
	heading(&b, "Refused options", "Option", "Why, and what to do")
	for o := range cmdline.Options() {
		if o.Refused {
			row(&b, "`"+o.Usage()+"`", prose(o.Help))
		}
	}
	return b.String()
}

func parameterTables() string {
	var b strings.Builder
	for _, job := range []bool{true, false} {
		title := "Parameters of a DVM"
		if job {
			title = "Parameters of a job"
		}
		heading(&b, title, "Names", "Default", "Meaning")
		for _, p := range params.Table {
			if p.Job == job {
				row(&b, "`"+strings.ReplaceAll(p.Names, " ", "`, `")+"`", prose(p.Default), prose(p.Help))
			}
		}
	}
	code := func(words string) string { return "`" + strings.ReplaceAll(words, " ", "`, `") + "`" }
	heading(&b, "Parameters that stand for options", "Names", "Option")
	for _, e := range params.Equivalents {
		row(&b, code(e.Names), "`"+strings.TrimSpace(cmdline.Dashed(e.Option)+" "+e.Value)+"`")
	}
	heading(&b, "Parameters without effect", "Names", "Why", "Warns")
	for _, inert := range params.Inerts {
		warns := "unless " + code(inert.Usual)
		switch inert.Usual {
		case "":
			warns = "always"
		case "*":
			warns = "never"
		}
		row(&b, code(inert.Names), inert.Reason, warns)
	}
	return b.String()
}
