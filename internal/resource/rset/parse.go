package rset

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/textfile"
)

// Limits on a document.
const (
	maxNodes    = hostlist.MaxHosts
	maxChildren = 1 << 16 // cores or GPUs of one node
	maxIDs      = 1 << 24 // in all of its idsets together
)

// Parse reads an R version 1 document. An error begins with name, the line and
// the path of the value at fault.
func Parse(name string, data []byte) (*R, error) {
	text, err := textfile.Decode(name, data)
	if err != nil {
		return nil, err
	}
	d := &document{name: name, text: []byte(text)}
	top := d.object(d.root(), "version", "execution", "scheduling")
	if v := d.required(top, "version"); d.number(v) != 1 {
		d.fail(v, "only version 1 is known, not %s", v.raw)
	}
	execKeys := []string{"R_lite", "nodelist", "nslots", "properties", "starttime", "expiration"}
	d.misplaced(top, `inside "execution"`, execKeys...)
	exec := d.object(d.required(top, "execution"), execKeys...)
	d.misplaced(exec, `beside "execution"`, "scheduling")
	r := &R{Nodes: d.nodes(d.required(exec, "R_lite"))}
	d.names(d.required(exec, "nodelist"), r.Nodes)
	d.properties(d.object(exec.members["properties"]), r.Nodes)

	if v := exec.members["nslots"]; v.raw != nil {
		n := d.number(v)
		if n < 1 || n > math.MaxInt32 || n != math.Trunc(n) {
			d.fail(v, "must be a whole number above 0")
		}
		r.Slots = int(n)
	}
	r.Start = d.number(exec.members["starttime"])
	r.Expiration = d.number(exec.members["expiration"])
	if r.Expiration != 0 && r.Expiration <= r.Start {
		d.fail(exec.members["expiration"], "must be later than starttime")
	}
	if v := top.members["scheduling"]; d.is(v, "{", "an object") {
		r.Scheduling = verbatim(data, v)
	}
	if d.err != nil {
		return nil, d.err
	}
	return r, nil
}

// verbatim returns the scheduling key as the file has it, where that is plain
// JSON: decoding the text would have replaced unusual spaces in its strings.
func verbatim(data []byte, decoded value) []byte {
	original := &document{text: textfile.ToUTF8(data)}
	if v := original.object(original.root()).members["scheduling"]; v.raw != nil {
		return v.raw
	}
	return decoded.raw
}

// nodes reads R_lite.
func (d *document) nodes(rLite value) []Node {
	var nodes []Node
	entryOf := map[int]int{}
	for i, item := range d.array(rLite) {
		entry := d.object(item, "rank", "children")
		d.misplaced(entry, `inside "children"`, "core", "gpu")
		d.misplaced(entry, `beside "R_lite"`, "properties")
		rank := d.required(entry, "rank")
		children := d.object(d.required(entry, "children"))
		for _, key := range children.keys {
			if key != "core" && key != "gpu" {
				d.fail(children.members[key], `unknown resource; R has only "core" and "gpu"`)
			}
		}
		n := Node{Cores: d.idset(d.required(children, "core")), GPUs: d.idset(children.members["gpu"])}
		if max(len(n.Cores), len(n.GPUs)) > maxChildren {
			d.fail(children.value, "more than %d cores or GPUs on a node", maxChildren)
		}
		ranks := d.idset(rank)
		if len(ranks) == 0 {
			d.fail(rank, "names no rank")
		}
		if len(nodes)+len(ranks) > maxNodes {
			d.fail(rank, "more than %d ranks", maxNodes)
		}
		if d.err != nil {
			return nil
		}
		for _, n.Rank = range ranks {
			if first, repeated := entryOf[n.Rank]; repeated {
				d.fail(rank, "rank %d is also in R_lite[%d]; give a rank's cores and GPUs in one entry", n.Rank, first)
			}
			nodes = append(nodes, n)
			entryOf[n.Rank] = i
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return a.Rank - b.Rank })
	return nodes
}

// names pairs nodelist with the nodes, which are sorted by rank.
func (d *document) names(nodelist value, nodes []Node) {
	count := 0
	for _, item := range d.array(nodelist) {
		hosts, err := hostlist.ExpandFlux(d.string(item, `a string such as "n[1-4]"`))
		if err != nil {
			d.fail(item, "%v", err)
		}
		for _, host := range hosts {
			if count < len(nodes) {
				nodes[count].Name = host
			}
			count++
		}
		if count > maxNodes {
			d.fail(item, "more than %d hosts", maxNodes)
		}
	}
	if count != len(nodes) {
		d.fail(nodelist, "names %d hosts, but R_lite has %d ranks", count, len(nodes))
	}
}

func (d *document) properties(o object, nodes []Node) {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		v := o.members[name]
		if err := checkProperty(name); err != nil {
			d.fail(v, "%v", err)
		}
		for _, rank := range d.idset(v) {
			i, found := slices.BinarySearchFunc(nodes, rank, func(n Node, rank int) int { return n.Rank - rank })
			if !found {
				d.fail(v, "rank %d is not in R_lite", rank)
				return
			}
			nodes[i].Properties = append(nodes[i].Properties, name)
		}
	}
}

func checkProperty(name string) error {
	const illegal = "!&'\"^`|()"
	if name == "" || !utf8.ValidString(name) || strings.ContainsAny(name, illegal) {
		return fmt.Errorf("%q is not a property's name, which is text without any of %s", name, illegal)
	}
	return nil
}
