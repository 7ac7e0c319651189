package wire

// An ExchangeMessage passes between a node's PMI and PMIx servers and the
// controller's board of collectives.
type ExchangeMessage interface{ exchange() }

func exchangeKinds() []kind { return nil }
