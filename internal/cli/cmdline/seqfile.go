package cmdline

import (
	"cmp"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
)

// A sequenceFile is a hostfile whose lines have lists of CPUs, as only --map-by seq allows.
type sequenceFile struct {
	api.File
	// asHostfile is what is wrong with it under any other mapping.
	asHostfile error
}

// hostFileOption is --hostfile. The mapping may come later, so useSequence judges a sequenceFile.
func (p *parser) hostFileOption(name string) {
	hosts := p.ownHosts()
	before := len(hosts.Files)
	p.hostFile(hosts, name)
	if p.err == nil || len(hosts.Files) == before {
		return
	}
	file := &hosts.Files[before]
	names := place.SequenceHosts(name, file.Data)
	if _, err := hostfile.Parse(name, names); err == nil {
		p.app.sequence = &sequenceFile{*file, p.err}
		file.Data = names
		p.err = nil
	}
}

// useSequence makes a context's sequenceFile the file of its mapping.
func (p *parser) useSequence(app *draft) {
	if app.sequence == nil {
		return
	}
	usual, _ := splitMapping(p.cmd.Params.Text(params.MapBy))
	if len(p.apps) > 0 {
		usual = cmp.Or(p.apps[0].mapping, usual)
	}
	if !strings.EqualFold(cmp.Or(app.mapping, usual), "seq") || without(app.qualifiers, "file") != app.qualifiers {
		p.errorf("%w", app.sequence.asHostfile)
		return
	}
	app.mapping = "seq"
	app.MapFile = app.sequence.File
	app.qualifiers += ":file=" + strings.ReplaceAll(app.MapFile.Name, ":", "_")
	app.sequence = nil
}
