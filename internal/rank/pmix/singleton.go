package pmix

import "net"

// kindSingleton is a client that started by itself, and a server afterwards. It is
// greeted as a tool with a name is.
const kindSingleton peerKind = 9

// SingletonURI turns a server's URI into what Open MPI expects from the prte that it
// has started. The variable's name tells its libpmix which dialect to speak.
func SingletonURI(uri string) string { return "PMIX_SERVER_URI41:PMIX_SERVER_URI4;" + uri }

// adoptSingleton has the rank owe a finalize. It initialized before there was a server
// to tell.
func (c *conn) adoptSingleton() {
	c.initialized = true
	c.peer.Init(func() {})
}

// CheckOwner fails unless this user owns the far end of a loopback connection, which
// must have been accepted.
func CheckOwner(socket *net.TCPConn) error { return checkOwner(socket) }
