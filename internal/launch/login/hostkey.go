package login

import (
	"bytes"
	"crypto/rsa"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

const (
	hostKeyFailed = "Host key verification failed" // as ssh puts it
	certSuffix    = "-cert-v01@openssh.com"
)

// signatureAlgorithms lists those that we use, cheapest first.
func signatureAlgorithms() []string {
	return []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
		ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	}
}

// signsWith reports whether a plain key can be used with the algorithm.
func signsWith(key ssh.PublicKey, algorithm string) bool {
	return key.Type() == algorithm || key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-sha2-")
}

func holds(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	blob := key.Marshal()
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), blob) })
}

func tooShort(key ssh.PublicKey, host *sshconfig.Host) bool {
	if key, ok := key.(ssh.CryptoPublicKey); ok {
		if key, ok := key.CryptoPublicKey().(*rsa.PublicKey); ok {
			return key.N.BitLen() < host.RequiredRSASize
		}
	}
	return false
}

// trust decides on one host's key. It accepts only what ssh would accept
// without a word, and leaves every doubtful case to ssh.
type trust struct {
	host *sshconfig.Host
	sshconfig.HostKeys
}

func (d *Dialer) trustFor(host *sshconfig.Host) *trust {
	t := &trust{host: host}
	for _, path := range slices.Concat(host.UserKnownHosts, host.GlobalKnownHosts) {
		d.known.get(path, func() sshconfig.KnownHosts {
			text, _ := os.ReadFile(path) // to ssh too, a file it cannot read is empty
			return sshconfig.ParseKnownHosts(string(text))
		}).Collect(host.KeyName(), &t.HostKeys)
	}
	return t
}

func (t *trust) takesAny() bool { return t.host.AcceptNew && !t.Listed }

// algorithms names only the types of key that we could accept. A server that
// has several would otherwise pick one that known_hosts lacks.
func (t *trust) algorithms() []string {
	var plain, certified []string
	for _, algorithm := range signatureAlgorithms() {
		if t.takesAny() || slices.ContainsFunc(t.Keys, func(k ssh.PublicKey) bool { return signsWith(k, algorithm) }) {
			plain = append(plain, algorithm)
		}
		if len(t.Authorities) > 0 {
			certified = append(certified, algorithm+certSuffix)
		}
	}
	return t.host.HostKeys.Filter(append(certified, plain...)...)
}

// check is called again at each new key exchange.
func (t *trust) check(key ssh.PublicKey) error {
	cert, isCert := key.(*ssh.Certificate)
	if isCert {
		key = cert.Key
	}
	var problem string
	switch {
	case holds(t.Revoked, key), isCert && holds(t.Revoked, cert.SignatureKey):
		problem = "is revoked"
	case tooShort(key, t.host):
		problem = "is shorter than RequiredRSASize"
	case isCert && !t.certifies(cert):
		problem = "has no valid certificate"
	case isCert, holds(t.Keys, key):
		return nil
	case t.takesAny():
		t.Keys = []ssh.PublicKey{key}
		t.Listed = true
		t.record(key)
		return nil
	default:
		problem = "is not the one in known_hosts"
	}
	return fmt.Errorf("%s: the %s key of %s %s", hostKeyFailed, key.Type(), t.host.KeyName(), problem)
}

func (t *trust) certifies(cert *ssh.Certificate) bool {
	principal := t.host.HostName
	if t.host.HostKeyAlias != "" {
		principal = t.host.HostKeyAlias
	}
	return cert.CertType == ssh.HostCert && holds(t.Authorities, cert.SignatureKey) &&
		!tooShort(cert.SignatureKey, t.host) &&
		slices.Contains(t.host.CASignatures.Filter(signatureAlgorithms()...), cert.Signature.Format) &&
		new(ssh.CertChecker).CheckCert(principal, cert) == nil
}

// record adds a new host to the user's file in one write. As with ssh, failing
// to do so does not fail the login.
func (t *trust) record(key ssh.PublicKey) {
	if len(t.host.UserKnownHosts) == 0 {
		return
	}
	path := t.host.UserKnownHosts[0]
	name := t.host.KeyName()
	if t.host.HashKnownHosts {
		name = knownhosts.HashHostname(name)
	}
	_ = os.Mkdir(filepath.Dir(path), 0o700)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return
	}
	defer file.Close()
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		if _, err := file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, _ = file.WriteString(line)
}
