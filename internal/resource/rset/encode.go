package rset

import (
	"bytes"
	"encoding/json"

	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/idset"
)

type execution struct {
	RLite      []entry              `json:"R_lite"`
	Nodelist   []string             `json:"nodelist"`
	Slots      int                  `json:"nslots,omitempty"`
	Properties map[string]idset.Set `json:"properties,omitempty"`
	Start      float64              `json:"starttime,omitempty"`
	Expiration float64              `json:"expiration,omitempty"`
}

type entry struct {
	Rank     idset.Set `json:"rank"`
	Children children  `json:"children"`
}

type children struct {
	Core string `json:"core"`
	GPU  string `json:"gpu,omitempty"`
}

// Encode returns the set as an R version 1 document on one line. Nodes with
// the same cores and GPUs share an entry.
func (r *R) Encode() []byte {
	e := execution{
		RLite: []entry{}, Nodelist: []string{}, Properties: map[string]idset.Set{},
		Slots: r.Slots, Start: r.Start, Expiration: r.Expiration,
	}
	entries := map[children]int{}
	for _, n := range r.Nodes {
		share := children{n.Cores.String(), n.GPUs.String()}
		i, found := entries[share]
		if !found {
			i = len(e.RLite)
			e.RLite = append(e.RLite, entry{Children: share})
			entries[share] = i
		}
		e.RLite[i].Rank = append(e.RLite[i].Rank, n.Rank)
		for _, name := range n.Properties {
			e.Properties[name] = append(e.Properties[name], n.Rank)
		}
	}
	if len(r.Nodes) > 0 {
		e.Nodelist = append(e.Nodelist, r.nodelist())
	}
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(struct {
		Version    int             `json:"version"`
		Execution  execution       `json:"execution"`
		Scheduling json.RawMessage `json:"scheduling,omitempty"`
	}{1, e, r.Scheduling}); err != nil {
		panic("rset: Scheduling is not JSON, or a time is not finite: " + err.Error())
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

func (r *R) nodelist() string {
	names := make([]string, len(r.Nodes))
	for i, n := range r.Nodes {
		names[i] = n.Name
	}
	return hostlist.Compress(names)
}
