package cmdline

import (
	"slices"
	"strconv"

	"github.com/goprte/goprte/internal/cli/params"
)

// hostNaming lists the options that name hosts, any of which overrules a variable that does.
var hostNaming = []string{"host", "hostfile", "hosts", "f", "hosts-group"}

// readVariables acts on the environment variables of the personality's launcher, as if the
// options that they stand for began the command line. given has those that it does hold.
func (p *parser) readVariables(given []string) {
	for _, v := range p.personality.Variables {
		value, _ := p.getenv(v.Name)
		if value == "" {
			continue
		}
		if v.Option == "" {
			p.warnf("$%s has no effect: %s", v.Name, v.Advice)
			continue
		}
		o, _ := lookup(p.in.Tool, v.Option)
		namesHosts := slices.Contains(hostNaming, v.Option)
		overruled := slices.ContainsFunc(given, func(name string) bool {
			return name == o.Names[0] || namesHosts && slices.Contains(hostNaming, name)
		})
		joinsDVM := p.in.Tool == Prun || slices.Contains(given, "dvm")
		if overruled || joinsDVM && o.Tools&Prun == 0 {
			continue
		}
		p.option = "$" + v.Name
		on, err := params.ParseBool(value)
		switch {
		case v.Option == "fwd-environment":
			p.forwardEnvironment(strconv.FormatBool(value != "none"))
		case o.TakesValue():
			o.set(p, value)
		case on || err != nil:
			o.set(p, "")
		}
	}
}
