// Package suggest guesses which name someone meant to type.
package suggest

import (
	"iter"
	"strings"
)

// maxLength bounds the work spent on a word that is plainly no name.
const maxLength = 100

// Name returns the first of the names that the fewest edits separate from
// word, and whether it is close enough to be a slip of the fingers.
func Name(word string, names iter.Seq[string]) (name string, likely bool) {
	word = strings.ToLower(word[:min(len(word), maxLength)])
	least := -1
	for candidate := range names {
		if d := distance(word, strings.ToLower(candidate)); least < 0 || d < least {
			name = candidate
			least = d
		}
	}
	return name, least >= 0 && least <= (len(word)+1)/3
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	older := make([]int, len(b)+1)
	old := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(old[j]+1, row[j-1]+1, replace)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
