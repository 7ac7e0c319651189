package slurm

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/plm"
)

// A grant is the generic resources that a job has on one node. Nodes whose grants are
// equal can be in one step.
type grant struct {
	hasGPUs bool
	// others lists the rest as --gres takes them, such as "nic:2,shard:8".
	others string
}

// askGrants returns a job's grants by node.
func askGrants(ctx context.Context, job string) (map[string]grant, error) {
	out, err := batchsys.Ask(ctx, nil, "scontrol", "--all", "--details", "show", "job", job)
	return parseGrants(out), err
}

// parseGrants reads lines such as these:
//
//	Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:a100:2(IDX:0,2),nic(CNT:1)
//	Nodes=n3 CPU_IDs=0 Mem=0 GRES=
func parseGrants(details string) map[string]grant {
	grants := map[string]grant{}
	for line := range strings.Lines(details) {
		words := strings.Fields(line)
		if len(words) < 2 || !strings.HasPrefix(words[1], "CPU_IDs=") {
			continue
		}
		_, list, _ := strings.Cut(line, " GRES=")
		g := parseGrant(strings.TrimSpace(list))
		nodes, _ := hostlist.ExpandSlurm(strings.TrimPrefix(words[0], "Nodes=")) // What is not a list names no nodes.
		for _, node := range nodes {
			grants[node] = g
		}
	}
	return grants
}

// parseGrant adds up the types of each resource. Those that are not consumed have
// no count, and are left out.
func parseGrant(list string) grant {
	counts := map[string]int{}
	for item := range strings.SplitSeq(list, ")") {
		item, detail, _ := strings.Cut(strings.TrimPrefix(item, ","), "(")
		fields := strings.Split(strings.TrimPrefix(item[strings.LastIndex(item, ",")+1:], "gres:"), ":")
		number, counted := strings.CutPrefix(detail, "CNT:")
		if !counted {
			number = fields[len(fields)-1]
		}
		if n, err := strconv.Atoi(number); err == nil && n > 0 {
			counts[fields[0]] += n
		}
	}
	g := grant{hasGPUs: counts["gpu"] > 0}
	delete(counts, "gpu")
	if g.hasGPUs {
		// These are parts of GPUs, and Slurm refuses a step that asks for both.
		delete(counts, "shard")
		delete(counts, "mps")
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		others = append(others, name+":"+strconv.Itoa(counts[name]))
	}
	g.others = strings.Join(others, ",")
	return g
}

// args ask for all of g. A step that asks for nothing inherits the job's request, which
// was made for other nodes and tasks.
func (g grant) args() (args []string) {
	if g.hasGPUs {
		// Slurm ignores this count in a step, which then has all of the job's GPUs on each
		// node. It refuses the true counts, by node or in total, where the nodes are uneven.
		args = append(args, "--gpus-per-socket=1")
	}
	if g.others != "" {
		args = append(args, "--gres="+g.others)
	}
	return args
}

// groupBy keeps the order of the targets, within the groups and among them.
func groupBy[K comparable](targets []plm.Target, key func(plm.Target) K) (groups [][]plm.Target) {
	index := map[K]int{}
	for _, t := range targets {
		k := key(t)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], t)
	}
	return groups
}
