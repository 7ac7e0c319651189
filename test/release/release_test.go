// Package release checks that what worked with a released commit works with
// today's code. It builds each release from the repository's history and takes
// it as the reference. Of today's code it knows only what a user does, the
// public packages and the commands, so internal packages are free to move.
package release

import (
	"os"
	"testing"

	"github.com/goprte/goprte/test/harness"
)

// releasedCommits gains a line with each release, and never loses one.
var releasedCommits = []releasedCommit{
	{"2f93473b6a1a84d49dbe37e25eeb9967a2c77ae0", "internal/place/testdata/2pkg-4numa-8l3-16core.xml"},
}

type releasedCommit struct {
	hash     string
	topology string // hwloc XML in that commit's tree, with many levels to place ranks on
}

func TestMain(m *testing.M) {
	// A command built with the race detector would sleep for a second as it exits,
	// and these checks run thousands.
	os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	harness.Main(m)
}

// TestRelease holds all the checks, so that they share one build of a release.
func TestRelease(t *testing.T) {
	checks := []struct {
		name string
		run  func(*testing.T, release)
	}{
		{"ExportedNamesRemain", exportedNamesRemain},
		{"ExamplesCompile", examplesCompile},
		{"OptionsRemain", optionsRemain},
		{"DirectivesRemain", directivesRemain},
		{"PlacementsRemain", placementsRemain},
		{"ParametersRemain", parametersRemain},
		{"VerbsRemain", verbsRemain},
		{"CommandLinesDoTheSame", commandLinesDoTheSame},
		{"JSONKeysRemain", jsonKeysRemain},
		{"ToolsRunJobs", toolsRunJobs},
		{"ToolsSteerTheDVM", toolsSteerTheDVM},
		{"ResultsResume", resultsResume},
		{"ResourceSetsOpen", resourceSetsOpen},
	}
	for _, commit := range releasedCommits {
		t.Run(commit.hash[:7], func(t *testing.T) {
			r := buildRelease(t, commit)
			for _, check := range checks {
				t.Run(check.name, func(t *testing.T) {
					t.Parallel()
					check.run(t, r)
				})
			}
		})
	}
}
