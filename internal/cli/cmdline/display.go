package cmdline

import (
	"cmp"
	"strings"

	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

var displayOptions = []Option{
	{Names: []string{"display"}, Args: "LIST", Tools: jobs | Prte, once: true, Common: true,
		Choices: "allocation map bindings topo cpus timing usage",
		Help: "What to show, with commas between: allocation, map, bindings, topo[=NODES], cpus[=NODES], timing, usage. " +
			"Semicolons separate NODES. The qualifier :physical gives the system's CPU numbers, and :parseable is --json",
		set: (*parser).display},
	{Names: []string{"report-bindings"}, Tools: jobs, once: true, Common: true,
		Help: "Show each rank's CPUs, on standard error",
		set:  func(p *parser, _ string) { p.display("bindings") }},
	{Names: []string{"display-map", "display-devel-map", "print-rank-map"}, Tools: jobs, once: true,
		Help: "The same as --display map",
		set:  func(p *parser, _ string) { p.display("map") }},
	{Names: []string{"display-allocation", "display-devel-allocation"}, Tools: jobs | Prte, once: true,
		Help: "The same as --display allocation",
		set:  func(p *parser, _ string) { p.display("allocation") }},
	{Names: []string{"display-topo"}, Tools: jobs, once: true, Help: "The same as --display topo",
		set: func(p *parser, _ string) { p.display("topo") }},
	{Names: []string{"json", "parseable", "parsable", "p"}, Tools: jobs | Prte, once: true,
		Help: "Print the displays as one JSON object",
		set:  func(p *parser, _ string) { p.cmd.Display.JSON = true }},
	{Names: []string{"output-proctable"}, Args: "[=DEST]", Tools: jobs, once: true,
		Help: "Once the ranks run, write each one's node and pid to a file, - (standard output, " +
			"the default) or + (standard error)",
		set: (*parser).proctable},
	{Names: []string{"show-progress"}, Tools: jobs | Prte, once: true,
		Help: "Report on a slow launch even if standard error is not a terminal",
		set:  func(p *parser, _ string) { p.cmd.Display.Progress = true }},
}

func (p *parser) display(list string) {
	d := &p.cmd.Display
	for item := range strings.SplitSeq(p.text(list), ",") {
		item = p.qualified(item, "parseable parsable physical", func(name string, on bool) {
			if name == "physical" {
				d.Physical = on
			} else {
				d.JSON = on
			}
		})
		if item == "" {
			continue
		}
		name, value := p.directive(item, "allocation bindings map map-devel topology cpus timing usage")
		if p.in.Tool == Prte && name != "allocation" && name != "timing" {
			p.failf("%s is a job's display; give it to prun", name)
		}
		switch name {
		case "allocation":
			d.Allocation = p.boolean(value)
		case "bindings":
			d.Bindings = p.boolean(value)
		case "map", "map-devel":
			d.Map = p.boolean(value)
		case "timing":
			d.Timing = p.boolean(value)
		case "usage":
			d.Usage = p.boolean(value)
		case "topology", "cpus":
			d.Topology = d.Topology || name == "topology"
			d.CPUs = d.CPUs || name == "cpus"
			nodes, err := hostlist.Expand(strings.ReplaceAll(value, ";", ","))
			p.check(err)
			d.Nodes = append(d.Nodes, nodes...)
		}
	}
}

func (p *parser) proctable(dest string) {
	switch on, err := params.ParseBool(dest); {
	case err != nil:
		p.cmd.Display.Proctable = cmp.Or(dest, "-")
	case on:
		p.cmd.Display.Proctable = "-"
	default:
		p.cmd.Display.Proctable = ""
	}
}
