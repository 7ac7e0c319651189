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
	// AllowUnfinalized lets a rank skip MPI_Finalize.
	AllowUnfinalized bool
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
