package flux

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/idset"
)

// visibleVar is the variable in which Flux's shell names a node's GPUs.
const visibleVar = "CUDA_VISIBLE_DEVICES"

// gpuGrants has the GPUs that R grants on each host.
type gpuGrants map[string]idset.Set

// visible returns the value of visibleVar for a host's daemon, given ours. "flux exec"
// would pass ours on, and the same numbers may be another job's there. A user's own
// choice stands wherever it keeps within the grant.
func (g gpuGrants) visible(host, ours string) string {
	var hasGPUs, setByFlux bool
	for _, gpus := range g {
		hasGPUs = hasGPUs || len(gpus) > 0
		setByFlux = setByFlux || ours == deviceList(gpus)
	}
	exceeds := slices.ContainsFunc(strings.Split(ours, ","), func(device string) bool {
		id, err := strconv.Atoi(device)
		return err == nil && id >= 0 && !g[host].Has(id)
	})
	if hasGPUs && (setByFlux || exceeds) {
		return deviceList(g[host])
	}
	return ours
}

// deviceList writes gpus as Flux's shell does.
func deviceList(gpus idset.Set) string {
	ids := make([]string, len(gpus))
	for i, id := range gpus {
		ids[i] = strconv.Itoa(id)
	}
	return cmp.Or(strings.Join(ids, ","), "-1")
}
