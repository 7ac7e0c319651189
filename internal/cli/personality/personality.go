// Package personality describes the launchers that goprte can act as. The same words
// mean different things to each, so each is one value that holds its defaults and
// spellings. Nothing outside cli asks which is in force.
package personality

import (
	"slices"
	"strings"
)

// A Personality is the habits of one launcher. The zero value of each field is PRRTE's.
type Personality struct {
	// Names are the values of --personality that choose it, the usual one first.
	Names []string
	// Launcher is whose it is, in the words that scripts look for in --version.
	Launcher string
	// Spellings are options that only this launcher takes, which give it away.
	Spellings []string

	// OpenMPIParameters takes the runtime's parameters from Open MPI's variables and files.
	OpenMPIParameters bool
	// ScriptTerminal gives scripts a pseudo-terminal for standard output.
	ScriptTerminal bool
	// PlaceAsORTE maps, ranks and binds as Open MPI 4 does.
	PlaceAsORTE bool
	// AllowUnfinalized lets a rank skip MPI_Finalize.
	AllowUnfinalized bool
	// OutliveExits is as in api.Spec.
	OutliveExits bool

	// Deals places jobs as api.Deal describes. With DealsByCores only a machine file's
	// counts are heeded, and with PinsToDomains ranks are pinned as I_MPI_PIN_* say.
	Deals, DealsByCores, PinsToDomains bool
	// SharesWorkDir makes the first context's --wdir that of the others.
	SharesWorkDir bool
	// RankPrefix is the pattern that -l stands for.
	RankPrefix string
	// NumberedOutput gives --output-filename the layout that api.OutputOptions calls so.
	NumberedOutput bool
	// RankDefaults are variables for ranks that lack them, each NAME=VALUE.
	RankDefaults []string
	// Variables are those that its launcher reads. Of two for one option, the later wins.
	Variables []Variable
}

// A Variable stands for an option or, if it has none, earns a warning with its Advice.
type Variable struct {
	Name, Option, Advice string
}

// PRRTE is goprte's own commands.
var PRRTE = Personality{Names: []string{"prte"}, Launcher: "PRRTE's prterun"}

// All lists the personalities. Of two that take a spelling, the earlier has it.
var All = []*Personality{&PRRTE, &OpenMPI5, &OpenMPI4, &Hydra, &Intel}

// Name is the usual one.
func (p *Personality) Name() string { return p.Names[0] }

// Named returns the personality of that name, or nil.
func Named(name string) *Personality {
	return first(func(p *Personality) bool { return slices.Contains(p.Names, strings.ToLower(name)) })
}

// Taking returns the personality that an option's spelling gives away, or nil.
func Taking(spelling string) *Personality {
	return first(func(p *Personality) bool { return slices.Contains(p.Spellings, spelling) })
}

func first(wanted func(*Personality) bool) *Personality {
	if i := slices.IndexFunc(All, wanted); i >= 0 {
		return All[i]
	}
	return nil
}
