// Package params gathers the runtime's parameters, which PRRTE calls MCA
// parameters, from options, the environment and files. One table describes
// them. Those that belong to an MPI library are kept for the ranks.
package params

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/suggest"
)

// A Source is where a value came from. A later one overrules an earlier one.
type Source uint8

// The values of Source.
const (
	SystemFile Source = iota
	// OpenMPISiteFile is that of the Open MPI whose mpirun we hide.
	OpenMPISiteFile
	TuneFile
	OpenMPIFile
	UserFile
	OpenMPIEnvironment
	Environment
	CommandLine
	// Option is an option of the parameter's own, such as --launcher.
	Option
)

// The prefixes that make a parameter's name a variable's.
const (
	RuntimePrefix = "PRTE_MCA_"
	OpenMPIPrefix = "OMPI_MCA_"
	PMIxPrefix    = "PMIX_MCA_"
)

// A Set holds the parameters of one command. The zero Set is empty. Values are
// checked as they are put in, so reading cannot fail.
type Set struct {
	values   []value
	settings []Setting
	exports  []export
	// where is "FILE:LINE: " while a file is read.
	where string
	// openMPIFiles is mca_base_param_files, which replaces Open MPI's usual files.
	openMPIFiles string
	// Library holds the variables that carry an MPI library's parameters.
	Library []api.EnvEdit
	// Warnings are about names that will have no effect.
	Warnings []string
}

type value struct {
	id     ID
	source Source
	text   string
}

// Fork returns a Set that starts with the values of s, but none of its
// warnings, and can be added to without changing s.
func (s *Set) Fork() Set {
	return Set{values: slices.Clip(s.values), exports: s.exports, Library: slices.Clip(s.Library)}
}

// Name returns the parameter's first name.
func (id ID) Name() string {
	name, _, _ := strings.Cut(Table[id].Names, " ")
	return name
}

// Put sets a parameter, unless its value is of the wrong kind.
func (s *Set) Put(id ID, text string, source Source) error {
	var err error
	switch Table[id].Kind {
	case Bool:
		_, err = ParseBool(text)
	case Number:
		_, err = ParseNumber(text)
	case Seconds:
		_, err = ParseSeconds(text)
	}
	if err == nil {
		s.values = append(s.values, value{id, source, text})
	}
	return err
}

// PutRuntime sets a parameter that is meant for the runtime, as --prtemca does.
// An unknown name earns a warning.
func (s *Set) PutRuntime(name, text string, source Source) error {
	known, err := s.putKnown(name, text, source)
	if !known {
		guess, _ := suggest.Name(canonical(name), allNames)
		s.warn("ignoring unknown parameter %s; the nearest known one is %s", name, guess)
	}
	return err
}

// isRuntimes reports whether a name is the runtime's by its framework.
func isRuntimes(name string) bool {
	framework, _, _ := strings.Cut(name, "_")
	// The rest of hwloc's names are Open MPI's.
	return hasWord(runtimeFrameworks, framework) && !matches(libraryNames, name) ||
		strings.HasPrefix(name, "hwloc_default")
}

func isFileList(name string) bool { return name == "mca_base_param_files" || name == "mca_param_files" }

// putOpenMPIs takes a parameter from where Open MPI's library will look for its own.
func (s *Set) putOpenMPIs(name, text string, source Source) (err error) {
	switch {
	case text == "":
	case isFileList(name):
		s.openMPIFiles = cmp.Or(s.openMPIFiles, text)
	case isRuntimes(name):
		err = s.PutRuntime(name, text, source)
	default:
		_, err = s.putKnown(name, text, source)
	}
	return err
}

// PutAny routes a parameter by its name, as --mca does: to the runtime, or to
// PMIx or the MPI library in the ranks.
func (s *Set) PutAny(name, text string, source Source) error {
	if isRuntimes(name) {
		return s.PutRuntime(name, text, source)
	}
	if isFileList(name) {
		s.openMPIFiles = text
	}
	if known, err := s.putKnown(name, text, source); known {
		return err
	}
	// Open MPI 4 has a framework of its own that is called pmix.
	framework, _, _ := strings.Cut(name, "_")
	if isPMIx := hasWord(pmixFrameworks, framework); isPMIx {
		if err := s.PutLibrary(PMIxPrefix, name, text, source); err != nil || framework != "pmix" {
			return err
		}
	}
	return s.PutLibrary(OpenMPIPrefix, name, text, source)
}

// PutLibrary passes a parameter to the ranks in the variable prefix + name.
// One that comes from a file yields to the ranks' environment.
func (s *Set) PutLibrary(prefix, name, text string, source Source) error {
	if err := CheckName(name); err != nil {
		return err
	}
	edit := api.EnvEdit{Op: api.EnvSet, Name: prefix + name, Value: text}
	if source >= Environment {
		s.Library = append(s.Library, edit)
		return nil
	}
	// The first default to be applied wins, and the last line read is to.
	edit.Op = api.EnvDefault
	s.Library = append([]api.EnvEdit{edit}, s.Library...)
	return nil
}

// CheckName refuses what cannot be a parameter's name.
func CheckName(name string) error {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= \t\n\x00") {
		return fmt.Errorf("%q is not a parameter's name; give the name and the value as two words", name)
	}
	return nil
}

// canonical returns PRRTE's spelling of a name that may be ORTE's.
func canonical(name string) string {
	if rest, ok := strings.CutPrefix(name, "plm_rsh_"); ok {
		return "plm_ssh_" + rest
	}
	if rest, ok := strings.CutPrefix(name, "orte_"); ok {
		return "prte_" + rest
	}
	return name
}

func (s *Set) putKnown(typed, text string, source Source) (known bool, err error) {
	name := canonical(typed)
	if name == "routed" && text == "direct" {
		name, text = Radix.Name(), strconv.Itoa(MaxNumber)
	}
	for id := range Count {
		if hasWord(Table[id].Names, name) {
			if err := s.Put(id, text, source); err != nil {
				return true, fmt.Errorf("parameter %s: %w", typed, err)
			}
			return true, nil
		}
	}
	if strings.HasSuffix(name, "_verbose") && (isRuntimes(name) || name == "ess_base_verbose") {
		if s.Put(Verbose, text, source) != nil && text != "error" && text != "-1" {
			s.warn("parameter %s has no effect: only a number counts, as in %s=10", typed, Verbose.Name())
		}
		return true, nil
	}
	for i := range Equivalents {
		if hasWord(Equivalents[i].Names, name) {
			s.putEquivalent(Setting{&Equivalents[i], typed, text, s.where, source})
			return true, nil
		}
	}
	for i := range Inerts {
		if inert := &Inerts[i]; matches(inert.Names, name) {
			if !inert.isUsual(text) {
				s.warn("parameter %s has no effect: %s", typed, inert.Reason)
			}
			return true, nil
		}
	}
	return false, nil
}

func (s *Set) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, s.where+fmt.Sprintf(format, args...))
}

// allNames yields every name of the runtime's that is not a pattern.
func allNames(yield func(string) bool) {
	var lists []string
	for id := range Count {
		lists = append(lists, Table[id].Names)
	}
	for _, equivalent := range Equivalents {
		lists = append(lists, equivalent.Names)
	}
	for _, inert := range Inerts {
		lists = append(lists, inert.Names)
	}
	for name := range strings.FieldsSeq(strings.Join(lists, " ")) {
		if !strings.ContainsAny(name, "*?") && !yield(name) {
			return
		}
	}
}

func hasWord(words, word string) bool {
	for w := range strings.SplitSeq(words, " ") {
		if w == word {
			return true
		}
	}
	return false
}

// Within returns the strongest value whose source lies from weakest to
// strongest, and whether there is one. Among equals the last one put wins.
func (s *Set) Within(id ID, weakest, strongest Source) (text string, ok bool) {
	for _, v := range s.values {
		if v.id == id && weakest <= v.source && v.source <= strongest {
			text = v.text
			ok = true
			weakest = v.source
		}
	}
	return text, ok
}

// Lookup returns a parameter's value, and whether it is set.
func (s *Set) Lookup(id ID) (string, bool) { return s.Within(id, SystemFile, Option) }

// Text returns a parameter's value, which is empty if it is not set.
func (s *Set) Text(id ID) string {
	text, _ := s.Lookup(id)
	return text
}

// Bool returns a Bool parameter's value, or otherwise if it is not set.
func (s *Set) Bool(id ID, otherwise bool) bool {
	if on, err := ParseBool(s.Text(id)); err == nil {
		return on
	}
	return otherwise
}

// Number returns a Number parameter's value, or zero if it is not set.
func (s *Set) Number(id ID) int {
	n, _ := strconv.Atoi(s.Text(id))
	return n
}

// Seconds returns a Seconds parameter's value, or zero if it is not set.
func (s *Set) Seconds(id ID) time.Duration {
	d, _ := ParseSeconds(s.Text(id))
	return d
}
