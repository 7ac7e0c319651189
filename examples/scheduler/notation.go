package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// expandIDs reads an idset, such as "0-3,8".
func expandIDs(text string) (ids []int, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, _ := strings.Cut(item, "-")
		first, badFirst := strconv.Atoi(from)
		last, badLast := strconv.Atoi(cmp.Or(to, from))
		if badFirst != nil || badLast != nil {
			return nil, fmt.Errorf("%q is not an idset", text)
		}
		for id := first; id <= last; id++ {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// hostGroup matches a name, or a prefix, numbers in brackets and a suffix.
var hostGroup = regexp.MustCompile(`([^,\[]*)(?:\[((\d+)[^\]]*)\]([^,]*))?`)

// expandHosts reads a hostlist, such as "login,n[08-11]". A group's first number
// sets the padding of all.
func expandHosts(text string) (names []string, err error) {
	for _, m := range hostGroup.FindAllStringSubmatch(text, -1) {
		prefix, numbers, first, suffix := m[1], m[2], m[3], m[4]
		ids, err := expandIDs(numbers)
		if err != nil {
			return nil, err
		}
		if numbers == "" && prefix != "" {
			names = append(names, prefix)
		}
		width := 0
		if strings.HasPrefix(first, "0") {
			width = len(first)
		}
		for _, id := range ids {
			names = append(names, fmt.Sprintf("%s%0*d%s", prefix, width, id, suffix))
		}
	}
	return names, nil
}
