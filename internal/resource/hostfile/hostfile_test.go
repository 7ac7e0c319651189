package hostfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fromFile(text string) ([]Host, error) {
	entries, err := Parse("hosts", []byte(text))
	if err != nil {
		return nil, err
	}
	return Merge(entries)
}

func fromList(value string) ([]Host, error) {
	entries, err := ParseHosts(value)
	if err != nil {
		return nil, err
	}
	return Merge(entries)
}

func TestEveryWayOfWritingAHostfile(t *testing.T) {
	for _, text := range []string{
		"n1 slots=4\nn2 slots=2\n",
		"\ufeffn1\tSLOTS = 4\r\n\r\n  n2   Slots=\u00a02",
		"# nodes\nn1 cpu=4 # fast\n// slow:\nn2 /* was 8\n# */ \nn2\n",
		"n1:4\nn2 : 2\n",
		"n1:1\nn2\nN1:3\nn2\n",
		"n1:4, n2:2,\n",
		"n1 count='4'\nhead slots=0\nn2 slots=02\n",
		"^ n3\nn[1-3]:2\nn1:2\n^other\n",
	} {
		hosts, err := fromFile(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, []Host{{Name: "n1", Slots: 4}, {Name: "n2", Slots: 2}}, hosts, "%q", text)
	}
}

func TestHostfileFields(t *testing.T) {
	hosts, err := fromFile(`
		Big.Example.org
		me@a port=2222, weight=5
		b max-slots=6 username=you@realm
		c slots=2 slots_max=3
		fe80::1%eth0 slots=*
		[::1]:3
		2001:db8::4
		g[01-02].x slots=1`)
	require.NoError(t, err)
	assert.Equal(t, []Host{
		{Name: "Big.Example.org"},
		{Name: "a", User: "me", Port: 2222, Weight: 5},
		{Name: "b", User: "you@realm", Slots: 6, MaxSlots: 6},
		{Name: "c", Slots: 2, MaxSlots: 3},
		{Name: "fe80::1%eth0"},
		{Name: "::1", Slots: 3},
		{Name: "2001:db8::4"},
		{Name: "g01.x", Slots: 1}, {Name: "g02.x", Slots: 1},
	}, hosts)
}

func TestHostfileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                "hosts: the file names no host",
		"a\na slots=3":               "hosts:2: a is already listed (hosts:1)",
		"\na slots=4 max_slots=2":    "hosts:2: max_slots=2 is below",
		"a max_slots=1\na":           "hosts:2: a now has 2 slots",
		"a slots=-2":                 "hosts:1: -2 is not a slot count",
		"a slots=four":               `hosts:1: the slot count must be a whole number`,
		"a slots=1,000":              `"000" has no keyword`,
		"a slots=1 cpu=2":            "given twice",
		"a:1 slots=2":                "given twice",
		"a colour=red":               `unknown keyword "colour"`,
		"a 4":                        "write slots=4",
		"a,4":                        "write slots=4",
		"a b":                        "each host on its own line",
		"slots=4":                    "must start with a host name",
		"x@y@a":                      "more than one @",
		"a port=70000":               "port must be",
		"a port=1\na port=2":         "hosts:2: a is already listed with port 1",
		"x@a\ny@a":                   "hosts:2: a is already listed with the user x",
		"-oProxyCommand":             "not a host name",
		"a;b":                        "not a host name",
		"a\n/* b\nc":                 "hosts:2: this /* comment is never closed",
		"+n0":                        "needs an allocation",
		"n[1-999999999]":             "more than",
		"a:16777216\na:1":            "more than 16777216 slots",
		"a slots=99999999999999999 ": "whole number",
	} {
		_, err := fromFile(text)
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func TestHostList(t *testing.T) {
	hosts, err := fromList("b,me@a:3, b ,c:*,n[1,3-4]:2,^n3,::1,")
	require.NoError(t, err)
	assert.Equal(t, []Host{
		{Name: "b", Slots: 2}, {Name: "a", User: "me", Slots: 3}, {Name: "c"},
		{Name: "n1", Slots: 2}, {Name: "n4", Slots: 2}, {Name: "::1", Slots: 1},
	}, hosts)
	for _, value := range []string{"", ",", "a:", ":4", "a:x", "a:1:2", "a:*,a", "a:+1", "@a", "+x", "+e:0"} {
		_, err := fromList(value)
		assert.ErrorContains(t, err, "--host: ", value)
	}
}

func TestRelativeNamesKeepTheirOrder(t *testing.T) {
	entries, err := ParseHosts("+n2:4,a,+e:3,+E")
	require.NoError(t, err)
	assert.Equal(t, []Entry{
		{Relative: Nth, Index: 2, Count: Added, Slots: 4, File: "--host"},
		{Name: "a", File: "--host"},
		{Relative: Empty, Index: 3, File: "--host"},
		{Relative: Empty, File: "--host"},
	}, entries)
}

func TestChangesOfSlots(t *testing.T) {
	entries, err := ParseHosts("a:+3,b:-1,a:-1,c:2")
	require.NoError(t, err)
	hosts, err := MergeChanges(entries)
	require.NoError(t, err)
	assert.Equal(t, []Host{{Name: "a", Adjust: 2}, {Name: "b", Adjust: -1}, {Name: "c", Slots: 2}}, hosts)
}

func FuzzParse(f *testing.F) {
	f.Add("u@n[1-3]:2 port=22 /* c */\n^n2\n[::1]:2, b max_slots = 4")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) ([]Host, error){fromFile, fromList} {
			hosts, _ := parse(text)
			for _, h := range hosts {
				require.NotEmpty(t, h.Name)
				require.False(t, h.Name[0] == '-' || strings.ContainsAny(h.Name, " \t\n'\"$;`/"), "%q", h.Name)
				require.GreaterOrEqual(t, h.Slots, 0)
			}
		}
	})
}
