package pmix

import (
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// maxHelpTopics bounds the help texts that are remembered for one job.
const maxHelpTopics = 4096

// log prints. Open MPI 5 sends all its help texts this way, from every rank,
// with a topic by which all but the first on each node are dropped.
func (c *conn) log(r *request) {
	r.One().Uint() // the time
	data := r.Infos()
	directives := r.Infos()
	if r.malformed() {
		return
	}
	topic := [2]string{directives.Text("pmix.log.key"), directives.Text("pmix.log.val")}
	if directives.Flag("pmix.log.agg") && c.repeated(topic) {
		r.finish(statusOK)
		return
	}
	result := statusNotSupported
	for _, info := range data {
		to := api.Stderr
		if info.Key == "pmix.log.stdout" {
			to = api.Stdout
		} else if info.Key != "pmix.log.stderr" {
			continue
		}
		c.print(to, strings.TrimSuffix(info.Value.Text(), "\n")+"\n")
		result = statusOK
		if directives.Flag("pmix.log.once") {
			break
		}
	}
	r.finish(result)
}

func (c *conn) repeated(topic [2]string) bool {
	if c.local == nil || topic == [2]string{} {
		return false
	}
	c.Server.mu.Lock()
	defer c.Server.mu.Unlock()
	seen := c.local.logged[topic]
	if len(c.local.logged) < maxHelpTopics {
		c.local.logged[topic] = true
	}
	return seen
}
