package cmdline

import (
	"github.com/goprte/goprte/internal/build"
)

var generalOptions = []Option{
	{Names: []string{"help", "h"}, Args: "[=TOPIC]", Tools: every, once: true, Common: true,
		Help: "Show the common options or, given a topic, all of them (all), the parameters (parameters) or one option",
		set: func(p *parser, topic string) {
			if topic == "" && len(p.words) > 0 {
				topic = p.words[0]
			}
			p.cmd.Print = "help"
			p.helpTopic = &topic
			p.words = nil
		}},
	{Names: []string{"version", "V"}, Tools: every, once: true, Common: true, Help: "Name the build",
		set: (*parser).version},
	{Names: []string{"verbose", "v"}, Tools: callers | Prte, once: true,
		Help: "Say what was chosen and why; given twice, log every step",
		set:  func(p *parser, _ string) { p.cmd.Verbose++ }},
	{Names: []string{"debug"}, Tools: callers | Prte, once: true, Help: "The same as -v -v",
		set: func(p *parser, _ string) { p.cmd.Verbose += 2 }},
	{Names: []string{"quiet", "q"}, Tools: callers | Prte, once: true,
		Help: "Print no notes, warnings or progress; failures are still reported",
		set:  func(p *parser, _ string) { p.cmd.Quiet = true }},
	{Names: []string{"allow-run-as-root"}, Tools: every, Help: "Changes nothing: root may always run it"},
	{Names: []string{"no-aggregate-help"}, Tools: jobs | Prte,
		Help: "Have every rank print Open MPI's help messages itself",
		set:  func(p *parser, _ string) { p.library("opal_base_help_aggregate", "0") }},
}

func (p *parser) version(string) {
	p.cmd.Print = Version(p.in.Name)
	if p.cmd.ActingAs != "" {
		p.cmd.Print += "acting as " + p.personality.Launcher + "\n"
	}
	p.words = nil
}

// Version is what a command of that name prints for --version.
func Version(name string) string { return name + " (goprte) " + build.Version() + "\n" }
