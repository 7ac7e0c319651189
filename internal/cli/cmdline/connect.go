package cmdline

import (
	"math"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

const noSystemServer = "a DVM belongs to one user, so there is no system-level one; name yours with --dvm"

var connectOptions = []Option{
	{Names: []string{"dvm"}, Args: "WHICH", Tools: callers, once: true, Common: true,
		Help: "Use this running DVM: search, pid:N, pid:file:FILE, file:FILE, uri:URI, uri:file:FILE or ns:NAME",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = p.text(v) }},
	{Names: []string{"dvm-uri"}, Args: "URI|file:FILE", Tools: callers, once: true,
		Help: "Use the DVM that wrote this with --report-uri",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = "uri:" + p.text(v) }},
	{Names: []string{"pid"}, Args: "PID|file:FILE", Tools: callers, once: true,
		Help: "Use the DVM that wrote this with --report-pid",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = "pid:" + p.text(v) }},
	{Names: []string{"namespace"}, Args: "NAME", Tools: callers, once: true, Help: "Use the DVM of this name",
		set: func(p *parser, v string) { p.cmd.Connect.DVM = "ns:" + p.text(v) }},
	{Names: []string{"system-server-first"}, Tools: callers, once: true,
		Help: "Search for the user's DVM, there being no system-level one to prefer",
		set:  func(p *parser, _ string) { p.cmd.Connect.DVM = "search" }},
	{Names: []string{"system-server-only"}, Tools: callers, Refused: true, Help: noSystemServer},
	{Names: []string{"wait-to-connect"}, Args: "SECONDS", Tools: callers, once: true,
		Help: "Keep trying for this long if the DVM is not there yet",
		set:  func(p *parser, v string) { p.cmd.Connect.Delay = p.seconds(v) }},
	{Names: []string{"num-connect-retries"}, Args: "N", Tools: callers, once: true,
		Help: "Try N more times if the DVM is not there yet, each for the time above or a second",
		set:  func(p *parser, v string) { p.cmd.Connect.Retries = p.number(v) }},
	{Names: []string{"do-not-connect"}, Tools: Prun, Refused: true,
		Help: "prun can do nothing without a DVM; prterun --do-not-launch places a job without one"},
	{Names: []string{"queue"}, Tools: jobs, Common: true,
		Help: "Wait for free slots, cores and GPUs where the job would be refused",
		set:  func(p *parser, _ string) { p.cmd.Job.Queue = true }},
	{Names: []string{"detach"}, Tools: Prun, once: true, Common: true,
		Help: "Print the job's id and return, leaving it to run; prtectl can attach, wait and kill",
		set:  func(p *parser, _ string) { p.cmd.Job.Detach = true }},
	{Names: []string{"alloc-id"}, Args: "IDS", Tools: jobs,
		Help: "Run in these reservations, separated by commas; default stands for the default pool",
		set: func(p *parser, v string) {
			p.target(v, func(id string) api.Target { return api.Target{ID: id} })
		}},
	{Names: []string{"alloc-refid"}, Args: "LABELS", Tools: jobs, Help: "The same, by the labels that they were given",
		set: func(p *parser, v string) {
			p.target(v, func(label string) api.Target { return api.Target{Label: label} })
		}},
	{Names: []string{"session-id"}, Args: "NUMBERS", Tools: jobs, Help: "The same, by their numbers",
		set: func(p *parser, v string) {
			p.target(v, func(number string) api.Target {
				n, err := strconv.ParseUint(number, 10, 32)
				if err != nil {
					p.failf("%q is not a number from 0 to %d", number, uint32(math.MaxUint32))
				}
				return api.Target{Number: uint32(n), Default: n == 0}
			})
		}},
}

// target reads a list of reservations. A task's replace its default.
func (p *parser) target(list string, read func(string) api.Target) {
	job := &p.cmd.Job
	if p.targetedBy == "" {
		job.Targets = nil
	} else if p.targetedBy != p.option {
		p.errorf("%s and %s both name reservations; give only one of them", p.targetedBy, p.option)
	}
	p.targetedBy = p.option
	for item := range strings.SplitSeq(list, ",") {
		if item == "default" {
			job.Targets = append(job.Targets, api.Target{Default: true})
		} else {
			job.Targets = append(job.Targets, read(p.text(item)))
		}
	}
}

// finishConnect objects to what a DVM that already runs cannot honour.
func (p *parser) finishConnect() {
	c := &p.cmd
	if c.Connect.DVM == "" {
		c.Connect.DVM, _ = p.getenv(api.DVMVar)
	}
	if id, _ := p.getenv(api.ReservationVar); id != "" && c.Job.Targets == nil {
		c.Job.Targets = []api.Target{{ID: id}}
	}
	if p.formedBy != "" {
		p.errorf("%s is for forming a DVM, and --dvm names one that is running", p.formedBy)
	}
	for id := range params.Count {
		if _, given := c.Params.Within(id, params.CommandLine, params.Option); given && !params.Table[id].Job {
			p.warnf("parameter %s has no effect on a running DVM; give it to prte", id.Name())
		}
	}
}
