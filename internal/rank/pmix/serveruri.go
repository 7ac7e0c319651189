package pmix

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// uriWait bounds a query without a timeout, for a daemon that is lost as it is asked.
const uriWait = 30 * time.Second

// askServerURI gives the address of the server on the node that the qualifiers name, or of this one.
func askServerURI(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	host := qualifiers.Text("pmix.hname")
	id, hasID := qualifiers.Int("pmix.nodeid")
	if host == "" && !hasID {
		return pack.Text(c.uri), nil
	}
	nodes, err := c.client().Nodes(c.ctx)
	if err != nil {
		return pack.Value{}, err
	}
	i := slices.IndexFunc(nodes, func(n api.Node) bool {
		return n.Vpid != nil && (strings.EqualFold(n.Name, host) || host == "" && int64(*n.Vpid) == id)
	})
	if i < 0 {
		return pack.Value{}, errNoAnswer
	}
	answer := make(chan string, 1)
	forget := c.node.AskURI(*nodes[i].Vpid, func(uri string) { answer <- uri })
	defer forget()
	select {
	case uri := <-answer:
		return pack.Text(uri), nil
	case <-time.After(cmp.Or(seconds(qualifiers, "pmix.timeout"), uriWait)):
		return pack.Value{}, api.Errorf(api.CodeTimeout, "the daemon on %s does not answer", nodes[i].Name)
	case <-c.ctx.Done():
		return pack.Value{}, c.ctx.Err()
	}
}
