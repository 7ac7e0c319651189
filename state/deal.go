package state

import (
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
)

// vetDeal has a job placed as Hydra does, if it asks for that. One that waits for free
// slots, or that has a policy as a spawn's hints give it, is placed as any other.
func (j *job) vetDeal() *api.Error {
	d := j.spec.Deal
	if d == nil || j.spec.Queue || j.spec.Apps[0].MapBy != "" || j.spec.Apps[0].BindTo != "" {
		return nil
	}
	pinning, err := place.HydraPinning(d.BindTo, d.MapBy)
	if d.PinDomain != "" || d.PinProcessors != "" {
		pinning, err = place.IntelPinning(d.PinDomain, d.PinOrder, d.PinProcessors, d.PinExclude)
	}
	if err != nil {
		return invalid(err)
	}
	j.request.Deal = &place.Deal{ByCores: d.ByCores, NoLocal: d.NoLocal, Pinning: pinning}
	j.chosePlacement = true
	return nil
}
