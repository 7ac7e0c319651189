package pmi

import (
	"strconv"
	"strings"
)

// replyName returns the command with which PMI-1 answers a request.
func replyName(request string) string {
	switch request {
	case "init":
		return "response_to_init"
	case "get_maxes", "get_appnum", "get_universe_size", "get_my_kvsname":
		return strings.TrimPrefix(request, "get_")
	case "barrier_in":
		return "barrier_out"
	case "finalize":
		return "finalize_ack"
	}
	return strings.TrimSuffix(request, "_name") + "_result"
}

// reply1 always sends rc, without which MPICH 4.0 aborts.
func (c *session) reply1(request string) reply {
	return func(why refusal, fields ...field) {
		m := message{{"cmd", replyName(request)}, {"rc", "0"}}
		if why != "" {
			m = message{m[0], {"rc", "-1"}, {"msg", string(why)}}
		}
		c.conn.Send(append(m, fields...).format1())
	}
}

func (c *session) serve1(m message) {
	request := m.text("cmd")
	answer := c.reply1(request)
	switch request {
	case "init":
		c.init1(m.text("pmi_version"), answer)
	case "get_maxes":
		answer("", number("kvsname_max", maxName), number("keylen_max", maxKey), number("vallen_max", maxValue))
	case "get_appnum":
		answer("", number("appnum", c.appNumber()))
	case "get_universe_size":
		answer("", number("size", c.universe()))
	case "get_my_kvsname":
		answer("", field{"kvsname", c.job.Namespace})
	case "put":
		answer(c.put(m, c.job.Put))
	case "get":
		c.get(m.text("kvsname"), m.text("key"), func(value string, found bool) {
			if found {
				answer("", field{"value", value})
			} else {
				answer(notFound)
			}
		})
	case "barrier_in":
		c.barrier1(m.text("group"), answer)
	case "publish_name":
		c.publish(m.text("service"), m.text("port"), answer)
	case "unpublish_name":
		c.unpublish(m.text("service"), answer)
	case "lookup_name":
		c.lookup(m.text("service"), answer, func(port string) { answer("", field{"port", port}) })
	case "abort":
		c.abort(m)
	case "finalize":
		c.finalize()
		answer("")
	default:
		answer(notSupported)
	}
}

// subversions is the answer to a client that asks for PMI 1.1. MPICH 5 does, and uses
// the group barrier only if it is told 1.2. Flux sends the very same line, and gives up
// unless it is told 1.1.
//
// What differs is how they read. Both take a key's first value, but a client that is
// recent enough for 1.2 lets a backslash protect a space. To it the first subversion is
// only a part of the note.
var subversions = []field{{"note", `before_escapes:\`}, {"pmi_subversion", "1"}, {"pmi_subversion", "2"}}

// init1 answers the line that opens both versions.
func (c *session) init1(version string, answer reply) {
	switch version {
	case "1":
		c.init(func() { answer("", append([]field{{"pmi_version", "1"}}, subversions...)...) })
	case "2":
		c.init(func() { answer("", field{"pmi_version", "2"}, field{"pmi_subversion", "0"}) })
	default:
		answer(notSupported, field{"pmi_version", "2"}, field{"pmi_subversion", "0"})
	}
}

// barrier1 takes no group, or "WORLD:TAG", "NODE:TAG" or "RANK,RANK...:TAG".
func (c *session) barrier1(group string, answer reply) {
	if group == "" {
		c.barrier("", nil, func(why refusal) { answer(why) })
		return
	}
	who, tag, tagged := strings.Cut(group, ":")
	if !tagged {
		tag = "0"
	}
	var ranks []int
	switch who {
	case "WORLD":
	case "NODE":
		for _, rank := range c.job.Share().Ranks() {
			ranks = append(ranks, rank)
		}
	default:
		for word := range strings.SplitSeq(who, ",") {
			rank, err := strconv.Atoi(word)
			if err != nil {
				answer(invalid, field{"tag", tag})
				return
			}
			ranks = append(ranks, rank)
		}
	}
	c.barrier(tag, ranks, func(why refusal) { answer(why, field{"tag", tag}) })
}

// unescape removes the backslashes that protect spaces.
func unescape(s string) string { return strings.NewReplacer(`\ `, ` `, `\\`, `\`).Replace(s) }
