package pmi

import "strconv"

// threadKey tells a threaded client whose reply is whose.
const threadKey = "thrid" //nolint:misspell // the protocol's word

func (c *session) reply2(request message) reply {
	return func(why refusal, fields ...field) {
		m := message{{"cmd", request.text("cmd") + "-response"}}
		if thread, ok := request.lookup(threadKey); ok {
			m = append(m, field{threadKey, thread})
		}
		if why == "" {
			m = append(m, field{"rc", "0"})
		} else {
			m = append(m, field{"rc", "-1"}, field{"errmsg", string(why)})
		}
		c.conn.Send(append(m, fields...).format2())
	}
}

func (c *session) serve2(m message) {
	answer := c.reply2(m)
	found := func(value string, ok bool) {
		if ok {
			answer("", field{"found", "TRUE"}, field{"value", value})
		} else {
			answer("", field{"found", "FALSE"})
		}
	}
	switch m.text("cmd") {
	case "fullinit":
		c.init(func() { answer("", c.identity()...) })
	case "job-getid":
		answer("", field{"jobid", c.job.Namespace})
	case "kvs-put":
		answer(c.put(m, c.job.Put))
	case "kvs-fence":
		c.barrier("", nil, func(why refusal) { answer(why) })
	case "kvs-get":
		c.get(m.text("jobid"), m.text("key"), found)
	case "info-getjobattr":
		if m.text("key") == "universeSize" {
			found(strconv.Itoa(c.universe()), true)
		} else {
			c.get("", m.text("key"), found)
		}
	case "info-putnodeattr":
		answer(c.put(m, c.job.PutAttribute))
	case "info-getnodeattr":
		c.job.Attribute(m.text("key"), m.text("wait") == "TRUE", found)
	case "name-publish":
		c.publish(m.text("name"), m.text("port"), answer)
	case "name-unpublish":
		c.unpublish(m.text("name"), answer)
	case "name-lookup":
		c.lookup(m.text("name"), answer, func(port string) {
			// MPICH's client reads the port under one key, and Slurm's under the other.
			answer("", field{"found", "TRUE"}, field{"port", port}, field{"value", port})
		})
	case "spawn":
		c.spawn(spawnBlocks2(m), keys2, answer)
	case "abort":
		c.abort(m)
	case "finalize":
		c.finalize()
		answer("")
	default:
		answer(notSupported)
	}
}

func (c *session) identity() []field {
	fields := []field{
		{"pmi-version", "2"}, {"pmi-subversion", "0"},
		number("rank", c.rank), number("size", c.job.Layout.Size), number("appnum", c.appNumber()),
		{"debugged", "FALSE"}, {"pmiverbose", "FALSE"},
	}
	if c.job.Spec.Joined {
		fields = append(fields, field{"spawner-jobid", c.job.Parent})
	}
	return fields
}
