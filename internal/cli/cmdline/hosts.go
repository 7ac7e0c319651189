package cmdline

import (
	"os"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostfile"
)

var hostOptions = []Option{
	{Names: []string{"host", "H"}, Args: "LIST", Tools: jobs | Prte, Common: true,
		Help: "The nodes, as NAME[:SLOTS] with commas between; a bare name is one slot, and n[01-16] is a range",
		set:  func(p *parser, v string) { p.hostList(p.ownHosts(), v) }},
	{Names: []string{"hostfile", "machinefile"}, Args: "FILE", Tools: jobs | Prte, Common: true,
		Help: "The nodes, one a line, as NAME [slots=N]",
		set: func(p *parser, v string) {
			p.hostFileOption(v)
			p.machineFile = p.machineFile || strings.HasPrefix(strings.TrimLeft(p.option, "-"), "m")
		}},
	{Names: []string{"hosts"}, Args: "LIST", Tools: jobs | Prte,
		Help: "As --host, but prterun deals the ranks round the list as Hydra does, however many there are",
		set:  (*parser).hydraHostList},
	{Names: []string{"f"}, Args: "FILE", Tools: jobs | Prte,
		Help: "The same from a hostfile of NAME[:COUNT] lines",
		set: func(p *parser, v string) {
			p.hostFile(p.ownHosts(), v)
			p.app.hydraHosts = true
		}},
	{Names: []string{"default-hostfile"}, Args: "FILE", Tools: forming,
		Help: "A hostfile that forms the pool, within which --host and --hostfile select",
		set:  func(p *parser, v string) { p.param(params.DefaultHostfile, p.text(v)) }},
	{Names: []string{"add-host"}, Args: "LIST", Tools: jobs,
		Help: "Grow the DVM by these nodes first; NAME:+N and NAME:-N change a node's slots",
		set:  func(p *parser, v string) { p.hostList(&p.cmd.Job.AddHosts, v) }},
	{Names: []string{"add-hostfile"}, Args: "FILE", Tools: jobs,
		Help: "The same from a hostfile",
		set:  func(p *parser, v string) { p.hostFile(&p.cmd.Job.AddHosts, v) }},
	{Names: []string{"activate"}, Args: "LIST", Tools: jobs,
		Help: "Start daemons first on nodes of the allocation that have none: names, +all, +nK or file=FILE",
		set: func(p *parser, v string) {
			hosts := &p.cmd.Job.Activate
			if len(v) >= len("file=") && strings.EqualFold(v[:len("file=")], "file=") {
				p.hostFile(hosts, v[len("file="):])
			} else {
				hosts.Lists = add(hosts.Lists, p.text(v))
			}
		}},
	{Names: []string{"constraint"}, Args: "EXPR", Tools: jobs,
		Help: "The node features that the job needs, such as 'gpu&(nps1|nps2)'",
		set:  func(p *parser, v string) { p.cmd.Job.Constraint = p.text(v) }},
}

// ownHosts returns the context's hosts, less any that were only its default.
func (p *parser) ownHosts() *api.Hosts {
	if !p.app.ownHosts {
		p.app.Hosts = api.Hosts{}
		p.app.ownHosts = true
	}
	return &p.app.Hosts
}

func (p *parser) hostList(hosts *api.Hosts, list string) {
	_, err := hostfile.ParseHosts(p.text(list))
	switch isFile := isHostfile(list); {
	case err != nil && isFile:
		p.failf("%s is a file; name it with --hostfile", list)
	case err != nil:
		p.errorf("%w", err)
	case isFile:
		p.warnf("%s is taken as a host's name; for the file of that name use --hostfile", list)
	}
	hosts.Lists = add(hosts.Lists, list)
}

func (p *parser) hostFile(hosts *api.Hosts, name string) {
	if _, err := os.Stat(name); err != nil && strings.ContainsAny(name, ",:") && !strings.Contains(name, "/") {
		p.failf("there is no file %s; a list of hosts goes with --host", name)
	}
	file := p.file(name)
	if _, err := hostfile.Parse(name, file.Data); err != nil {
		p.errorf("%w", err)
	}
	hosts.Files = add(hosts.Files, file)
}
