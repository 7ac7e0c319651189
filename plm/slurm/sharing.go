package slurm

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/build"
)

const externalLauncher = "--external-launcher"

// IsExternalLauncher reports whether arg is the flag that Slurm 23.11 and later
// put into the variable PRTE_MCA_plm_slurm_args.
func IsExternalLauncher(arg string) bool {
	return arg == externalLauncher || strings.HasPrefix(arg, externalLauncher+"=")
}

// A sharing is a way to have a step see all of the job's resources on its nodes
// while keeping none from other steps. Later ones are plainer.
type sharing int

const (
	named    sharing = iota // from 24.05: the flag, with our name and version
	external                // 23.11: the bare flag
	unknown                 // --overlap, and the variable that equals the flag where it exists
	overlap                 // 20.11 to 23.02
	implicit                // before 20.11, steps share anyway
)

// sharingFor picks a way from the output of "srun --version". hinted says that
// Slurm or the user supplied the flag.
func sharingFor(version string, hinted bool) sharing {
	major, minor := parseVersion(version)
	// A bare "24" is at least 24.05, the year's first release; "23" and "20"
	// could lie on either side of a change.
	switch {
	case major >= 24:
		return named
	case major == 23 && minor >= 11:
		return external
	case major == 0 || minor == 0 && (major == 23 || major == 20):
		if hinted {
			return external
		}
		return unknown
	case major > 20 || major == 20 && minor >= 11:
		return overlap
	}
	return implicit
}

// parseVersion finds a line such as "slurm-wlm 22.05.8". What it does not learn
// is 0.
func parseVersion(text string) (major, minor int) {
	for line := range strings.Lines(text) {
		if output := strings.Fields(line); len(output) >= 2 && strings.HasPrefix(strings.ToLower(output[0]), "slurm") {
			if n, _ := fmt.Sscanf(output[1], "%d.%d", &major, &minor); n > 0 && major > 0 && major < 100 {
				return major, minor
			}
		}
	}
	return 0, 0
}

func (s sharing) flag() string {
	switch s {
	case named:
		return externalLauncher + "=goprte-" + build.Version()
	case external:
		return externalLauncher
	case unknown, overlap:
		return "--overlap"
	}
	return ""
}

// outliving returns the way for a step that must survive the failure of one of its
// nodes. Slurm discards the --no-kill of an external launcher.
func (s sharing) outliving() sharing { return max(s, overlap) }

// inherits reports whether the step gets only the generic resources that it asks for,
// or else what the job's own request comes to.
func (s sharing) inherits() bool { return s >= unknown }

func (s sharing) env() []string {
	if s == unknown {
		return []string{"SLURM_EXTERNAL_LAUNCHER=1"}
	}
	return nil
}

// plainer returns the next way with another flag.
func (s sharing) plainer() sharing {
	switch s {
	case named:
		return external
	case external:
		return overlap
	}
	return implicit
}

// rejected reports whether srun's output is a complaint about the flag. Its
// language depends on the locale, but it always quotes the flag.
func (s sharing) rejected(output string) bool {
	name, _, _ := strings.Cut(s.flag(), "=")
	return name != "" && strings.Contains(output, name) && !strings.Contains(output, "task")
}
