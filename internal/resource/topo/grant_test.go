package topo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAGrantIsReadAsItsVendorsLibraryWould(t *testing.T) {
	for _, c := range []struct {
		vendor        uint16
		found         int
		environ, want string
	}{
		{NVIDIA, 4, "PATH=/bin ROCR_VISIBLE_DEVICES=0", "g0 g1 g2 g3"},
		{NVIDIA, 4, "CUDA_VISIBLE_DEVICES=2,3", "g2 g3"},
		{NVIDIA, 2, "CUDA_VISIBLE_DEVICES=2,3", "g0 g1"},
		{NVIDIA, 4, "CUDA_VISIBLE_DEVICES=GPU-1,GPU-3ABC", "g1 g3"},
		{NVIDIA, 2, "CUDA_VISIBLE_DEVICES=MIG-a,MIG-b", "MIG-a MIG-b"},
		{NVIDIA, 1, "CUDA_VISIBLE_DEVICES=", ""},
		{NVIDIA, 1, "CUDA_VISIBLE_DEVICES=-1", ""},
		{NVIDIA, 1, "CUDA_VISIBLE_DEVICES=NoDevFiles", ""},
		{AMD, 4, "ROCR_VISIBLE_DEVICES=1,2 CUDA_VISIBLE_DEVICES=1,2 GPU_DEVICE_ORDINAL=1,2", "g1 g2"},
		{AMD, 4, "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "g3"},
		{AMD, 4, "ROCR_VISIBLE_DEVICES=GPU-2abc", "g2"},
		{AMD, 4, "CUDA_VISIBLE_DEVICES=3", "g3"},
		{Intel, 4, "ZE_AFFINITY_MASK=1.0,1.1,3", "g1 g3"},
		{Intel, 2, "ZE_AFFINITY_MASK=", "g0 g1"},
	} {
		devices := []Device{{OSName: "eth0", Type: Network, Vendor: c.vendor}}
		for i := range c.found {
			devices = append(devices,
				Device{OSName: fmt.Sprint("g", i), Type: GPU, Vendor: c.vendor, VendorID: fmt.Sprintf("GPU-%dabc", i)})
		}
		var names []string
		for _, d := range ReadGrant(strings.Fields(c.environ)).Apply(devices) {
			names = append(names, d.OSName)
		}
		assert.Equal(t, strings.Fields("eth0 "+c.want), names, c.environ)
	}
}
