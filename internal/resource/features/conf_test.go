package features

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
)

const site = `# The site's features.
Feature=nps1,nps4 Helper=/opt/nps
NodeName=n[1-2] Feature=mig=on,mig=off Helper="/opt/my tools/mig" Flags=rebootless
Feature=driver Helper=bin/driver Flags=keyvalue,rebootless
MutuallyExclusive=nps1,nps4
MutuallyExclusive=mig=on,mig=off
ExecTime=5
RebootProgram="systemctl reboot"
`

func mustParse(t require.TestingT, text string) *Config {
	c, err := Parse("/etc/helpers.conf", []byte(text), nil)
	require.NoError(t, err)
	return c
}

func TestParse(t *testing.T) {
	gpus := []string{"n1", "n2"}
	c := mustParse(t, site)
	require.Equal(t, &Config{
		Features: []Feature{
			{Name: "nps1", Helper: "/opt/nps"},
			{Name: "nps4", Helper: "/opt/nps"},
			{Name: "mig=on", Helper: "/opt/my tools/mig", Nodes: gpus, Rebootless: true},
			{Name: "mig=off", Helper: "/opt/my tools/mig", Nodes: gpus, Rebootless: true},
			{Name: "driver", Helper: "/etc/bin/driver", Rebootless: true, KeyValue: true},
		},
		Exclusive: [][]string{{"nps1", "nps4"}, {"mig=on", "mig=off"}},
		ExecTime:  5 * time.Second, BootTime: 300 * time.Second,
		RebootWeight:  defaultRebootWeight,
		RebootProgram: []string{"systemctl", "reboot"},
	}, c)

	require.Len(t, c.For("n2").Features, 5)
	packed, err := msgpack.Marshal(c.For("n3"))
	require.NoError(t, err)
	var part Config
	require.NoError(t, msgpack.Unmarshal(packed, &part))
	require.Equal(t, c.For("n3"), &part)
	require.Len(t, part.Features, 3)
}

func TestWaysOfWriting(t *testing.T) {
	for _, r := range []*strings.Replacer{
		strings.NewReplacer("\n", "\r\n", "# The", "\ufeff# The"),
		strings.NewReplacer("\n", " # why\n\n\t"),
		strings.NewReplacer("Feature=", "FEATURE = ", "Helper=", "helper= "),
		strings.NewReplacer(",", ", "),
		strings.NewReplacer(",", " ,"),
		strings.NewReplacer(" Helper", " \\\n    Helper"),
		strings.NewReplacer("nps4 Helper", "nps4,\tHelper"),
		strings.NewReplacer("ExecTime=5\n", "ExecTime=5 "),
	} {
		require.Equal(t, mustParse(t, site), mustParse(t, r.Replace(site)))
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for line, want := range map[string]string{
		"ExecTime=6":                               "ExecTime was already given at /etc/helpers.conf:7",
		"Feature=nps4 Helper=/opt/nps":             "nps4 was already given at /etc/helpers.conf:2",
		"NodeName=n[2-3] Feature=mig=on Helper=/x": "already given at /etc/helpers.conf:3",
		"Feature=driver=550 Helper=/x":             "already given at /etc/helpers.conf:4",
		"Feature=a,a Helper=/x":                    "listed twice",
		"Feature=a Helper=/x Helper=/y":            "Helper is given twice",
		"Feature=a-b Helper=/x":                    "not a feature's name",
		"Feature= Helper=/x":                       "Feature has no value",
		"Feature=a":                                "needs a Helper",
		"Helper=/x":                                "needs a Feature",
		"Feature=a Helper=/my tools/x":             `found "tools/x"`,
		"Feature=a Helper=“/x”":                    "plain double quotes",
		`Feature=a Helper="/x`:                     "not closed",
		"Feature=a Helper=/x Flags=quick":          `unknown flag "quick"`,
		"Feature=a=1 Helper=/x Flags=keyvalue":     "names a key",
		"BootTime=5m":                              "whole number of seconds",
		"Colour=blue":                              `unknown key "Colour"`,
		"Include more.conf":                        "Include",
	} {
		_, err := Parse("/etc/helpers.conf", []byte(site+line), nil)
		require.ErrorContains(t, err, "/etc/helpers.conf:9: ", line)
		require.ErrorContains(t, err, want, line)
	}
	mustParse(t, site+"NodeName=n3 Feature=mig=on Helper=/other")
}

func TestInclude(t *testing.T) {
	files := map[string]string{"/etc/site.conf": site, "/etc/loop.conf": "include loop.conf"}
	read := func(path string) ([]byte, error) {
		if files[path] == "" {
			return nil, os.ErrNotExist
		}
		return []byte(files[path]), nil
	}
	c, err := Parse("/etc/helpers.conf", []byte("Include site.conf"), read)
	require.NoError(t, err)
	require.Equal(t, mustParse(t, site), c)
	_, err = Parse("/etc/helpers.conf", []byte("Include loop.conf"), read)
	require.ErrorContains(t, err, "include itself")
	_, err = Parse("/etc/helpers.conf", []byte("Include gone.conf"), read)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func FuzzParse(f *testing.F) {
	f.Add(site)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("f", []byte(text), nil); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f:"), err)
		}
	})
}
