package pmi

import (
	"fmt"

	"github.com/goprte/goprte/internal/transport/wire"
)

// maxMapping is the longest value that fits the line buffer of MPICH 4.0.
const maxMapping = 673

// processMapping returns the value of PMI_process_mapping, or "" if the layout
// is too irregular to fit; MPICH then finds its neighbours by host name.
func processMapping(layout *wire.Layout) string {
	nodes := make([]int32, layout.Size)
	for i := range layout.Shares {
		for _, rank := range layout.Shares[i].Ranks() {
			nodes[rank] = int32(i)
		}
	}
	if whole := vector(nodes); whole != "" {
		return whole
	}
	// MPICH starts a list again when it runs short.
	return vector(nodes[:period(nodes)])
}

// vector writes each rank's node as blocks of (first node, nodes, ranks on each).
func vector(nodes []int32) string {
	run := func(from int) int {
		n := 1
		for from+n < len(nodes) && nodes[from+n] == nodes[from] {
			n++
		}
		return n
	}
	text := []byte("(vector")
	for i := 0; i < len(nodes); {
		first := nodes[i]
		each := run(i)
		count := int32(0)
		for i < len(nodes) && nodes[i] == first+count && run(i) == each {
			i += each
			count++
		}
		if text = fmt.Appendf(text, ",(%d,%d,%d)", first, count, each); len(text) >= maxMapping {
			return ""
		}
	}
	return string(text) + ")"
}

// period returns the length of the shortest prefix that repeats to give nodes,
// by the failure function of Knuth, Morris and Pratt.
func period(nodes []int32) int {
	border := make([]int, len(nodes))
	for i := 1; i < len(nodes); i++ {
		k := border[i-1]
		for k > 0 && nodes[i] != nodes[k] {
			k = border[k-1]
		}
		if nodes[i] == nodes[k] {
			k++
		}
		border[i] = k
	}
	return len(nodes) - border[len(nodes)-1]
}
