package calltree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// longestList is the most that is shown of a list of ranks.
const longestList = 48

// A span is the ranks from first to last. A job may be too large for an idset.Set.
type span struct{ first, last int }

// spansOf returns the ranks that are in any of the stacks, in order.
func spansOf(stacks []*api.Stack) (joined []span) {
	var spans []span
	for _, s := range stacks {
		for item := range strings.SplitSeq(s.Ranks, ",") {
			from, to, _ := strings.Cut(item, "-")
			first, _ := strconv.Atoi(from) // The controller wrote them.
			last, _ := strconv.Atoi(cmp.Or(to, from))
			spans = append(spans, span{first, last})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, s := range spans {
		if n := len(joined); n > 0 && s.first <= joined[n-1].last+1 {
			joined[n-1].last = max(joined[n-1].last, s.last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// rankList lists the stacks' ranks, or the first of them and their number.
func rankList(stacks ...*api.Stack) string {
	var list []byte
	count := 0
	for _, s := range spansOf(stacks) {
		count += s.last - s.first + 1
		switch {
		case len(list) > longestList+1:
		case s.first == s.last:
			list = fmt.Appendf(list, ",%d", s.first)
		default:
			list = fmt.Appendf(list, ",%d-%d", s.first, s.last)
		}
	}
	text := string(list[1:])
	if len(text) <= longestList {
		return text
	}
	return fmt.Sprintf("%s,... (%d ranks)", text[:strings.LastIndexByte(text[:longestList/2], ',')], count)
}

func named(s *api.Stack) string {
	if strings.ContainsAny(s.Ranks, ",-") {
		return "ranks " + rankList(s)
	}
	return "rank " + s.Ranks
}
