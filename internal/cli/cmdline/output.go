package cmdline

import (
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

var outputOptions = []Option{
	{Names: []string{"output"}, Args: "LIST", Tools: jobs, Common: true,
		Choices: "tag tag-detailed tag-fullname rank timestamp xml jsonl merge-stderr-to-stdout",
		Help: "How output appears, with commas between: tag, tag-detailed, tag-fullname, rank, timestamp, xml, jsonl, " +
			"merge-stderr-to-stdout, dir=DIR, file=FILE; then the qualifiers :copy, :nocopy, :raw and :pattern",
		set: (*parser).output},
	{Names: []string{"tag-output"}, Tools: jobs, Common: true, Help: "Begin each line with its job and rank",
		set: func(p *parser, _ string) { p.output("tag") }},
	{Names: []string{"prepend-rank", "l"}, Tools: jobs, Help: "The same as --output rank",
		set: func(p *parser, _ string) {
			p.cmd.Job.Output.Style.Prefix = p.personality.RankPrefix
			if p.personality.RankPrefix == "" {
				p.output("rank")
			}
		}},
	{Names: []string{"timestamp-output"}, Tools: jobs, Help: "The same as --output timestamp",
		set: func(p *parser, _ string) { p.output("timestamp") }},
	{Names: []string{"merge-stderr-to-stdout"}, Tools: jobs, Help: "The same as --output merge-stderr-to-stdout",
		set: func(p *parser, _ string) { p.output("merge") }},
	{Names: []string{"xml"}, Tools: jobs, Help: "The same as --output xml",
		set: func(p *parser, _ string) { p.output("xml") }},
	{Names: []string{"output-filename"}, Args: "FILE", Tools: jobs,
		Help: "Also write each rank's output to FILE.JOB.RANK.out and .err",
		set: func(p *parser, v string) {
			p.outputTo(v, "")
			p.cmd.Job.Output.Numbered = p.personality.NumberedOutput
		}},
	{Names: []string{"output-directory"}, Args: "DIR", Tools: jobs,
		Help: "Also write it to DIR/JOB/rank.RANK/stdout and stderr",
		set:  func(p *parser, v string) { p.outputTo("", v) }},
	{Names: []string{"stream-buffering"}, Args: "0|1|2", Tools: jobs,
		Help: "0 or 1 gives the ranks a pseudo-terminal, so that they flush each line; 2 leaves that to whether we have one",
		set: func(p *parser, v string) {
			if v != "0" && v != "1" && v != "2" {
				p.failf("%q is not 0 (unbuffered), 1 (by line) or 2 (full)", v)
			}
			p.cmd.Job.Output.PTY = v != "2"
			p.cmd.Job.Output.Prompt = v == "0"
			p.library("ompi_stream_buffering", v)
			p.buffering = true
		}},
	{Names: []string{"stdin"}, Args: "RANK|all|none", Tools: jobs, once: true,
		Help: "Who reads our standard input (default 0)",
		set:  (*parser).stdin},
	{Names: []string{"xterm"}, Tools: jobs, Refused: true,
		Help: "run xterm as the program, as in -x DISPLAY xterm -e ./app, or give each rank a file with --output dir=DIR"},
}

func (p *parser) stdin(who string) {
	p.stdinGiven = true
	job := &p.cmd.Job
	switch strings.ToLower(who) {
	case "all":
		job.Stdin = api.StdinAll
	case "none":
		job.Stdin = api.StdinNone
	default:
		job.Stdin = api.StdinOne
		job.StdinRank = p.number(who)
	}
}

func (p *parser) output(list string) {
	const directives = "tag tag-detailed tag-fullname rank timestamp xml jsonl merge-stderr-to-stdout directory filename"
	out := &p.cmd.Job.Output
	tag := func(tag api.Tag, value string) {
		if p.boolean(value) {
			out.Style.Tag = tag
		} else if out.Style.Tag == tag {
			out.Style.Tag = api.TagNone
		}
	}
	for item := range strings.SplitSeq(p.text(list), ",") {
		item = p.qualified(item, "copy nocopy raw pattern", func(name string, on bool) {
			switch name {
			case "copy":
				out.NoCopy = !on
			case "nocopy":
				out.NoCopy = on
			case "raw":
				out.Raw = on
			case "pattern":
				out.Pattern = on
			}
		})
		if item == "" {
			continue
		}
		switch name, value := p.directive(item, directives); name {
		case "tag":
			tag(api.TagJob, value)
		case "tag-detailed":
			tag(api.TagDetailed, value)
		case "tag-fullname":
			tag(api.TagFullName, value)
		case "rank":
			tag(api.TagRank, value)
		case "timestamp":
			out.Style.Timestamp = p.boolean(value)
		case "xml":
			out.Style.XML = p.boolean(value)
		case "jsonl":
			out.Style.JSONL = p.boolean(value)
		case "merge-stderr-to-stdout":
			out.Merge = p.boolean(value)
		case "directory":
			p.outputTo("", value)
		case "filename":
			p.outputTo(value, "")
		}
	}
}

// outputTo sends output to files named after file, or under dir. A task's own
// choice replaces its default.
func (p *parser) outputTo(file, dir string) {
	out := &p.cmd.Job.Output
	if p.inTask {
		out.File, out.Dir = "", ""
	}
	if file != "" {
		out.File = p.path(file)
	} else {
		out.Dir = p.path(dir)
	}
}

// chooseStdout says what the ranks' standard output is, unless an option has.
func (p *parser) chooseStdout() {
	out := &p.cmd.Job.Output
	switch choice := p.cmd.Params.Text(params.RankStdout); {
	case choice != "" && choice != "auto" && choice != "pty" && choice != "pipe":
		p.errorf("parameter %s: %q is not auto, pty or pipe", params.RankStdout.Name(), choice)
	case p.buffering:
	case choice == "pty":
		out.PTY = true
	case choice == "pipe":
		p.cmd.NoTerminal = true
	case p.in.Name == "mpirun" || p.personality.ScriptTerminal:
		out.KeepLines = api.KeepScriptLines
	default:
		out.KeepLines = api.KeepMPILines
	}
}

func (p *parser) checkOutput() {
	switch out := p.cmd.Job.Output; {
	case out.File != "" && out.Dir != "":
		p.errorf("output goes to file= or to dir=, not to both")
	case out.Style.XML && out.Style.JSONL:
		p.errorf("output is xml or jsonl, not both")
	case out.Pattern && out.File == "":
		p.errorf("the output qualifier :pattern needs file=PATTERN")
	case out.NoCopy && out.File == "" && out.Dir == "":
		p.errorf("the output qualifier :nocopy needs file= or dir=, or the output would go nowhere")
	}
}
