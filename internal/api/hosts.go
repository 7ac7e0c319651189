package api

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostfile"
)

// ParseHosts returns the entries of h's lists, and those of its files.
func ParseHosts(h Hosts) (lists, files []hostfile.Entry, err error) {
	for _, list := range h.Lists {
		entries, err := hostfile.ParseHosts(list)
		if err != nil {
			return nil, nil, err
		}
		lists = append(lists, entries...)
	}
	for _, file := range h.Files {
		entries, err := hostfile.Parse(file.Name, file.Data)
		if err != nil {
			return nil, nil, err
		}
		files = append(files, entries...)
	}
	return lists, files, nil
}

// SelectHosts returns the entries with which h selects nodes: those of its lists
// if it has any, which must then keep within its files, and else the files'.
func SelectHosts(h Hosts) ([]hostfile.Entry, error) {
	lists, files, err := ParseHosts(h)
	if err != nil || len(lists) == 0 || len(files) == 0 {
		return append(lists, files...), err
	}
	filed := map[string]bool{}
	for _, e := range files {
		filed[strings.ToLower(e.Name)] = !e.Exclude
	}
	for _, e := range lists {
		if e.Relative == hostfile.Named && !e.Exclude && !filed[strings.ToLower(e.Name)] {
			const text = "--host names %s, which is not in the hostfile %s; given both, --host selects within the hostfile"
			return nil, fmt.Errorf(text, e.Name, h.Files[0].Name)
		}
	}
	return lists, nil
}
