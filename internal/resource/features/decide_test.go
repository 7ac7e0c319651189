package features

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func cluster() []Node {
	node := func(name, static, active string) Node {
		return Node{Name: name, Static: strings.Fields(static), Idle: true,
			State: State{Active: strings.Fields(active), Available: []string{"driver=535", "driver=550"}}}
	}
	return []Node{
		node("n1", "intel rack1", "nps1 mig=off driver=535"),
		node("n2", "amd rack1 mi50@gpu", "nps4 mig=on driver=535"),
		node("n3", "intel rack2 fast", "nps1 driver=550"),
		node("n4", "amd rack2 fast", "nps1 driver=535"),
	}
}

func compile(t require.TestingT, conf, text string) *Constraint {
	c, err := Compile(text, mustParse(t, conf), User{"ann", 1000})
	require.NoError(t, err)
	return c
}

// show writes a node as n1+feature, with ! for a reboot, and a / after those
// that are required.
func show(alternatives []Alternative) string {
	var all []string
	for _, a := range alternatives {
		var words []string
		for i, n := range a.Nodes {
			word := strings.Join(append([]string{n.Node}, n.Set...), "+")
			if n.Reboot {
				word += "!"
			}
			words = append(words, word)
			if i+1 == a.Required {
				words = append(words, "/")
			}
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

func TestAlternatives(t *testing.T) {
	for text, want := range map[string]string{
		"intel":                   "n1 n3",
		"mi50":                    "n2",
		" intel & fast ":          "n3",
		"intel,fast":              "n3",
		"rack1|fast":              "n1 n2 n3 n4",
		"rack1|intel&fast":        "n3", // left to right
		"rack1|(intel&fast)":      "n1 n2 n3",
		"amd&[rack1|rack2]":       "n2; n4",
		"fast*2":                  "n3 n4 / n1 n2",
		"fast*1&intel":            "n3 / n1",
		"[amd*1&fast*1]":          "n4 / n1 n2 n3",
		"[(amd&rack1)*1&intel*2]": "n1 n2 n3 / n4",
		"[fast*3|rack1*2]":        "n1 n2 / n3 n4",
		"nps4":                    "n2; n2 n1+nps4! n3+nps4! n4+nps4!",
		"mig=on":                  "n2; n2 n1+mig=on",
		"driver=550&amd":          "n2+driver=550 n4+driver=550",
		"mig=on&nps1":             "n1+mig=on n2+nps1!",
		"rack1|mig=on&amd":        "n1 n2; n2", // & binds tighter
		"fast&(nps4|nps1)":        "n3 n4; n3+nps4! n4+nps4!",
		"nps4&(nps1|amd)":         "n2; n2 n4+nps4!",
		"[nps1*2&nps4*2]":         "n1 n2 n3 n4+nps4! /",
		// The best node for the first count is the only one for the second.
		"[nps1*1&(nps4&intel&rack1)*1]": "n3 n1+nps4! / n2 n4",
	} {
		require.Equal(t, want, show(compile(t, site, text).Alternatives(cluster())), text)
	}
}

func TestOnlyIdleNodesChange(t *testing.T) {
	nodes := cluster()
	nodes[0].Idle, nodes[1].Idle = false, false
	require.Equal(t, "n2", show(compile(t, site, "mig=on").Alternatives(nodes)))
	c := compile(t, site, "mig=on&intel")
	require.Empty(t, c.Alternatives(nodes))
	require.NoError(t, c.Possible(nodes))
	require.Equal(t, "n1+mig=on", show(c.Eventually(nodes)))
}

func TestWeights(t *testing.T) {
	nodes := cluster()
	nodes[0].Weight, nodes[1].Weight = 5, 100
	require.Equal(t, "n3 n1", show(compile(t, site, "intel").Alternatives(nodes)))
	require.Equal(t, "n2; n2 n1+nps4!", show(compile(t, site, "nps4&rack1").Alternatives(nodes)))
	require.Equal(t, "n1+nps4! n2", show(compile(t, site+"NodeRebootWeight=50", "nps4&rack1").Alternatives(nodes)))
}

func TestCheckCounts(t *testing.T) {
	a := compile(t, site, "amd*2").Alternatives(cluster())[0]
	require.NoError(t, a.Check([]string{"n2", "n4"}))
	require.ErrorContains(t, a.Check([]string{"n2", "n2", "n1"}),
		"asks for 2 nodes with amd, but the job's ranks are on 1")
	a = compile(t, site, "amd*1").Alternatives(cluster())[0]
	require.NoError(t, a.Check([]string{"n4"}))
}

func TestNeverHolds(t *testing.T) {
	noReboot := strings.Replace(site, "RebootProgram", "#", 1)
	for _, c := range []struct{ conf, text, want string }{
		{site, "arm", "no node has the feature arm (there are: amd, "},
		{site, "driver=1", "no node has the feature driver=1"},
		{site, "intel&amd", "no node can have all of intel&amd"},
		{site, "fast*3", "asks for 3 nodes with fast, and only 2"},
		{site, "[nps1*3&nps4*2]", "too few nodes"},
		{noReboot, "nps4&fast", "no node can have all of nps4&fast"},
		{noReboot + "Feature=smt Helper=/x", "smt", "no RebootProgram"},
		{site + "AllowUserBoot=bob\nFeature=smt Helper=/x", "smt", "AllowUserBoot"},
	} {
		require.ErrorContains(t, compile(t, c.conf, c.text).Possible(cluster()), c.want)
	}
	for _, user := range []string{"ann", "bob,1000"} {
		require.NoError(t, compile(t, site+"AllowUserBoot="+user, "nps4*4").Possible(cluster()))
	}
	require.NoError(t, compile(t, site, "driver=1").Possible([]Node{{Name: "n1", Unread: true}}))
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "expected a feature at the end",
		"a&":                    "expected a feature at the end",
		"a b":                   `expected & or | before "b"`,
		"a&&b":                  `expected a feature before "&"`,
		"(a|b]":                 `expected ) before "]"`,
		"[a|b]&[c|d]":           "only one pair",
		"a*0":                   "a count of nodes",
		"(a*2&b)*3":             "another count",
		"!a":                    "no negation",
		"nps1&nps4":             "nps1 and nps4 are mutually exclusive",
		"nps1&nps4*1":           "mutually exclusive",
		"driver=535&driver=550": "mutually exclusive",
		strings.Repeat("(", 40): "nested",
		strings.Repeat("(nps1|mig=on)&", 9) + "a": "alternatives",
	} {
		_, err := Compile(text, mustParse(t, site), User{})
		require.ErrorContains(t, err, want, text)
	}
}

func TestVerify(t *testing.T) {
	s := State{Active: []string{"nps1", "mig=on"}}
	require.NoError(t, s.Verify([]string{"mig=on"}))
	require.ErrorContains(t, s.Verify([]string{"mig=on", "nps4"}),
		"nps4 is not active after the change (active: nps1,mig=on)")
}

// Counts of exclusive features can be met exactly when Hall's condition holds.
func TestCountsAgainstHall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"m=a", "m=b", "m=c"}
		nodes := make([]Node, rapid.IntRange(1, 7).Draw(t, "nodes"))
		for i := range nodes {
			able := rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 3, rapid.ID).Draw(t, "able")
			nodes[i] = Node{Name: fmt.Sprint(i), Idle: true, State: State{Active: able[:1], Available: able}}
		}
		counts := rapid.SliceOfN(rapid.IntRange(1, 3), 3, 3).Draw(t, "counts")
		possible := true
		for subset := 1; subset < 8; subset++ {
			need := 0
			have := map[string]bool{}
			for q, name := range names {
				if subset>>q&1 == 0 {
					continue
				}
				need += counts[q]
				for _, n := range nodes {
					if slices.Contains(n.Available, name) {
						have[n.Name] = true
					}
				}
			}
			possible = possible && need <= len(have)
		}
		constraint := fmt.Sprintf("[m=a*%d&m=b*%d&m=c*%d]", counts[0], counts[1], counts[2])
		c := compile(t, "Feature=m Helper=/m Flags=keyvalue,rebootless", constraint)
		require.Equal(t, possible, c.Possible(nodes) == nil)
		for _, a := range c.Alternatives(nodes) {
			var used []string
			for _, n := range a.Nodes[:a.Required] {
				used = append(used, n.Node)
			}
			require.NoError(t, a.Check(used))
		}
	})
}

func FuzzCompile(f *testing.F) {
	f.Add("[(nps1&amd)*2&nps4*1]|intel,fast")
	conf := mustParse(f, site)
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Compile(text, conf, User{}); err == nil {
			require.Equal(t, c.Possible(cluster()) == nil, len(c.Alternatives(cluster())) > 0)
		}
	})
}
