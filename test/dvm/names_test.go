package dvm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestANodeIsAlsoKnownByTheNameThatItReports(t *testing.T) {
	d := harness.NewCluster(t, 2).StartDVM("--host", "10.77.0.2:2")
	for _, name := range []string{"node2", "10.77.0.2"} {
		assert.Equal(t, "node2\n", d.Run("prun", "--host", name, "hostname").OK().Stdout)
	}
	d.Run("prtectl", "grow", "node2").OK()
	assert.Len(t, d.Nodes(), 1)
}

const oneGPU = `<topology version="2.0"><object type="Machine" cpuset="0x1">
<object type="Core" os_index="0" cpuset="0x1"><object type="PU" os_index="0" cpuset="0x1"/></object>
<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:20b0] [10de:134f] a1">
<object type="OSDev" name="nvml0" osdev_type="1"><info name="NVIDIAUUID" value="GPU-OWNER"/></object>
</object></object></topology>`

func TestEachNodeReadsItsOwnCopyOfATopologyFile(t *testing.T) {
	c := harness.NewCluster(t, 2)
	file := c.Write("own/topology.xml", strings.Replace(oneGPU, "OWNER", "head", 1))
	c.Hide("node1", c.Path("own"))
	c.Hide("node2", c.Path("own"))
	c.On("node1").Input(strings.Replace(oneGPU, "OWNER", "node1", 1)).Run("tee", file).OK()

	d := c.StartDVM("--host", "node1,node2", "--prtemca", "hwloc_use_topo_file", file)
	assert.Equal(t, []string{"node1 GPU-node1", "node2 GPU-head"},
		d.Sh(`prun --map-by device=gpu -n 2 sh -c 'echo $(hostname) $CUDA_VISIBLE_DEVICES'`).OK().Sorted())
	devices := d.Run("prtectl", "devices", "--json").OK().Stdout
	assert.Contains(t, devices, "gpu://node1::nvml0")
	assert.Contains(t, devices, "gpu://node2::nvml0")
}
