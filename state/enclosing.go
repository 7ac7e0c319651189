package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/resource/place"
)

// whoseSlots adds to the refusal of a nested launch what its user may not know: that
// another job bounds it. It is empty for any other.
func (p *placer) whoseSlots(j *job, offer *nodeOffer, refusal error) string {
	if p.config.Enclosing != "" && !errors.Is(refusal, place.ErrBusy) {
		return fmt.Sprintf("\nthe slots and CPUs are those of the enclosing job %s, a slot for each of its ranks; "+
			"start that job with more, or add --oversubscribe here", p.config.Enclosing)
	}
	outer := j.startedBy
	if outer == nil || outer.run == nil || !errors.Is(refusal, place.ErrBusy) {
		return ""
	}
	holds := func(s *share) bool { return s.slots > 0 && offer.offers(s.node) }
	if !slices.ContainsFunc(outer.shares, holds) {
		return ""
	}
	return fmt.Sprintf("\nthe enclosing job %s keeps its slots until it ends, so --queue cannot get those; "+
		"prterun runs within them, and --oversubscribe beside them", outer.name)
}
