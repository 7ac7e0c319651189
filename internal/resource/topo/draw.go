package topo

import (
	"fmt"
	"strings"
)

// Draw returns the topology as a tree to read. Objects that have the same CPUs
// share a line. Indexes are logical; the CPU numbers in brackets are the system's.
func (t *Topology) Draw(devices []Device) string {
	var out strings.Builder
	draw(&out, t.root, t.attach(devices), "")
	return out.String()
}

func draw(out *strings.Builder, b *branch, attached map[*branch][]Device, indent string) {
	out.WriteString(b.label())
	devices := attached[b]
	for len(b.children) == 1 && b.children[0].level != Thread && b.children[0].CPUs.Equal(b.CPUs) {
		b = b.children[0]
		out.WriteString(" + " + b.label())
	}
	fmt.Fprintf(out, " [%s]\n", b.CPUs)
	children := b.children
	if b.level == Core {
		children = nil // the brackets have listed its threads
	}
	for i := range len(children) + len(devices) {
		fork, below := "├─ ", "│  "
		if i == len(children)+len(devices)-1 {
			fork, below = "└─ ", "   "
		}
		out.WriteString(indent + fork)
		if i < len(children) {
			draw(out, children[i], attached, indent+below)
		} else {
			out.WriteString(devices[i-len(children)].label() + "\n")
		}
	}
}

func (b *branch) label() string {
	switch b.level {
	case Machine:
		return "Machine"
	case Package, Core, Thread:
		return fmt.Sprintf("%s %d", b.level.hwlocType(), b.index)
	case NUMA:
		return fmt.Sprintf("NUMA %d", b.index)
	}
	name := fmt.Sprintf("L%d", L1+1-b.level)
	switch {
	case b.Size == 0:
		return name
	case b.Size%(1<<20) == 0:
		return fmt.Sprintf("%s %d MiB", name, b.Size>>20)
	}
	return fmt.Sprintf("%s %d KiB", name, b.Size>>10)
}

func (d Device) label() string {
	text := d.Type.String() + " " + d.OSName
	for _, detail := range [...]string{d.Interface, d.PCI} {
		if detail != "" {
			text += " " + detail
		}
	}
	if d.Virtual {
		text += " (virtual)"
	}
	if !d.Up {
		text += " (down)"
	}
	return text
}
