package secure

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"net"
)

// NewPair returns a Key for ends that share no secret, and the name by which a peer
// can know it. A name is a public key: anyone may see it, but it must reach the peer
// unchanged. The Key accepts a peer that proves a name which knows approves.
func NewPair(knows func(name string) bool) (key *Key, name string, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	key, err = newKey(private, "the peer is not the one expected", func(peer ed25519.PublicKey) bool {
		return knows(hex.EncodeToString(peer))
	})
	return key, hex.EncodeToString(public), err
}

// PeerName returns the name that the peer proved, on a connection that a Key made.
func PeerName(conn net.Conn) string {
	return hex.EncodeToString(peerKey(conn.(*tls.Conn).ConnectionState()))
}

// peerKey is nil unless the peer showed an Ed25519 key.
func peerKey(state tls.ConnectionState) ed25519.PublicKey {
	if len(state.PeerCertificates) == 0 {
		return nil
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return key
}
