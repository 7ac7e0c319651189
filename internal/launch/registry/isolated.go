package registry

import (
	"context"
	"errors"

	"github.com/goprte/goprte/plm"
)

// Isolated names the launcher of a DVM that has only the host that it was started on.
const Isolated = "isolated"

// An isolated launcher fails every launch.
type isolated struct{}

func (isolated) Launch(_ context.Context, plan plm.Plan, r plm.Reporter) {
	const why = "the parameter plm leaves no launcher for other hosts; unset it, or add --launcher ssh"
	r.Failed(plan.Targets, errors.New(why))
}

func (isolated) Close() {}
