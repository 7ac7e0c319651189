package output

import (
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// Expand appends a pattern of Hydra's to dst, filled in for the writer of o: %r is its
// rank, %h its node, %g its job, counted from 0, and %% a percent sign.
func Expand(dst []byte, pattern string, o *api.Output) []byte {
	for {
		before, rest, _ := strings.Cut(pattern, "%")
		dst = append(dst, before...)
		if rest == "" {
			return dst
		}
		switch rest[0] {
		case 'r':
			dst = appendInt(dst, o.Rank)
		case 'h':
			dst = append(dst, o.Node...)
		case 'g':
			number, _ := strconv.Atoi(o.Job[strings.LastIndexByte(o.Job, '@')+1:]) // Every job's id ends so.
			dst = appendInt(dst, number-1)
		default:
			dst = append(dst, rest[0])
		}
		pattern = rest[1:]
	}
}
