package mpi_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// A library takes the newest server address that it finds, and the encoding that goes with it.
var (
	byURI3  = []string{"env", "-u", "PMIX_SERVER_URI51", "-u", "PMIX_SERVER_URI41"}
	byURI21 = slices.Concat(byURI3, []string{"-u", "PMIX_SERVER_URI3"})
)

func TestEncodingsMixInOneJob(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		e := harness.New(t)
		tour := []string{build(t, library, "client"), "tour", e.Write("to-remove", "")}
		next := []string{":", "-n", "1"}
		apps := slices.Concat(byURI3, tour, next, tour, next, byURI21, tour)
		out := prterun(e, "--launcher local --host a:2,b:1 -n 1", apps...)
		assert.Equal(t, []string{
			"0 of 3 on a: local 0 of 2; a,b", "1 of 3 on a: local 1 of 2; a,b", "2 of 3 on b: local 0 of 1; a,b",
			"child 0", "child 1",
		}, out.Exits(0, "logged by rank 0").Sorted())
	})
}

func TestTheDoctorPassesWhatIsServed(t *testing.T) {
	each(t, slices.Concat(everyMPI, onLibpmix3, mpichKin), func(t *testing.T, library string) {
		out := harness.New(t).Run("prtectl", "doctor", "--host", "localhost", build(t, library, "basics"))
		assert.NotRegexp(t, `(?m)^pmix`, out.Stdout)
		assert.Regexp(t, `(?m)^mpi +ok`, out.Stdout)
	})
}

// The libraries here are mocks, with the real ones' names, places and symbols.
func TestTheDoctorTellsOfAnOldLibpmix(t *testing.T) {
	need.Program(t, "cc")
	const prelude = `
		lib() { echo "void $2(void) {}" | cc -shared -fPIC -xc - -xnone -o $1 -Wl,-soname,${1##*/} $link $3; }
		app() { echo 'int main(void) {}' | cc -xc - -xnone -o app $link $1; }
		link="-Wl,--no-as-needed,-rpath,$PWD"
		mkdir -p openmpi/lib/openmpi3
		lib libpmix.so.2 PMIx_Init
		lib libopen-pal.so.40 opal_init
	`
	for culprit, steps := range map[string]string{
		"/libpmix.so.2": "app libpmix.so.2",
		"/mca_pmix_pmix2x.so": "lib openmpi/mca_pmix_pmix2x.so OPAL_MCA_PMIX2X_PMIx_Init; " +
			"app libopen-pal.so.40",
		"libpmix.so.2 holds": "lib openmpi/lib/openmpi3/mca_pmix_ext2x.so mca_pmix_ext2x_component libpmix.so.2; " +
			"app libopen-pal.so.40",
		"/libopen-pal.so.13 is of Open MPI 1": "lib libopen-pal.so.13 opal_init; app libopen-pal.so.13",
	} {
		e := harness.New(t)
		e.Sh("set -e" + prelude + steps).OK()
		out := e.Run("prtectl", "doctor", "--host", "localhost", "./app").Exits(1)
		assert.Regexp(t, `(?m)^pmix +FAULT +\S+ +\S*`+culprit+`.*\n +-> .*--with-pmix`, out.Stdout)
	}
}
