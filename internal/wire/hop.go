package wire

func hopKinds() []kind { return []kind{{"heartbeat", new(Heartbeat)}} }

func daemonKinds() []kind { return nil }

// Heartbeat shows that a link is alive.
type Heartbeat struct{}
