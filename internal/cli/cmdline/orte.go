package cmdline

import (
	"path/filepath"
	"strconv"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/textfile"
)

const noDepth = "for N CPUs a rank use --cpus-per-rank N"

// orteOptions are those that only Open MPI 4 has.
var orteOptions = []Option{
	{Names: []string{"debug-devel", "d"}, Tools: jobs, once: true, whole: true, Help: "The same as -v -v",
		set: (*parser).debugDevel},
	{Names: []string{"display-diffable-map"}, Tools: jobs, once: true, whole: true, Help: "The same as --display map",
		set: func(p *parser, _ string) { p.display("map") }},
	{Names: []string{"do-not-resolve"}, Tools: jobs, whole: true,
		Help: "Give a node's name to the launcher as it is written, which is always so"},
	{Names: []string{"use-regexp"}, Tools: jobs, whole: true,
		Help: "Changes nothing: no list of nodes is put on a daemon's command line"},
	{Names: []string{"cartofile", "cf"}, Tools: jobs, Refused: true, whole: true,
		Help: "the hardware is found by itself; --topology FILE describes other hardware"},
	{Names: []string{"debugger", "tv"}, Tools: jobs, Refused: true, whole: true,
		Help: "the runtime runs no debugger; attach one with --stop-on-exec and --output-proctable"},
	{Names: []string{"enable-instant-on-support"}, Tools: jobs, Refused: true, whole: true,
		Help: "ranks exchange their addresses in MPI_Init; --mca pmix_base_async_modex 1 puts that off"},
	{Names: []string{"fwd-mpirun-port"}, Tools: jobs, Refused: true, whole: true,
		Help: "choose the daemons' ports with --prtemca prte_static_ipv4_ports PORTS"},
	{Names: []string{"hnp"}, Tools: jobs, Refused: true, whole: true,
		Help: "start a DVM with prte --report-uri FILE, and use it with --dvm file:FILE"},
	{Names: []string{"ompi-server"}, Tools: jobs, Refused: true, whole: true,
		Help: "jobs of one DVM share their published names; start one with prte, and give each job --dvm"},
	{Names: []string{"index-argv-by-rank"}, Tools: jobs, Refused: true, whole: true,
		Help: `wrap the program, as in bash -c 'exec -a app-$PMIX_RANK ./app'`},
	{Names: []string{"report-events"}, Tools: jobs, Refused: true, whole: true, Help: "use prtectl events"},
	{Names: []string{"xml-file"}, Tools: jobs, Refused: true, whole: true,
		Help: "use --xml and send standard output to the file"},
}

// debugDevel tells Open MPI 4's -d from that of PALS, which takes a number.
func (p *parser) debugDevel(string) {
	if len(p.words) > 0 {
		if _, err := strconv.Atoi(p.words[0]); err == nil {
			p.errorf("%s N is not supported: %s", p.option, noDepth)
		}
	}
	p.cmd.Verbose += 2
}

// isStockHostfile reports whether a file is the default hostfile as Open MPI installs it,
// with nothing but comments.
func isStockHostfile(path string) bool {
	if filepath.Base(path) != "openmpi-default-hostfile" {
		return false
	}
	data, unread := textfile.Read(path)
	lines, err := hostfile.Lines(path, data)
	return unread == nil && err == nil && len(lines) == 0
}
