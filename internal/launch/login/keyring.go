package login

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

// A keyring holds the user's identities. One that cannot be used, such as a key
// under a passphrase that no agent holds, is passed over in silence.
type keyring struct {
	agents  memo[[]ssh.Signer]
	files   memo[identity]
	publics memo[ssh.PublicKey]

	mu     sync.Mutex
	conns  []net.Conn // to the agents
	closed bool
}

// An identity is a key file. Either field may be nil.
type identity struct {
	signer ssh.Signer
	public ssh.PublicKey
}

// awaitSigners is signers, for as long as ctx lasts. Its goroutine may wait longer for
// an agent, until the keyring is closed.
func (k *keyring) awaitSigners(ctx context.Context, host *sshconfig.Host) ([]ssh.Signer, error) {
	listed := make(chan []ssh.Signer, 1)
	go func() { listed <- k.signers(host) }()
	select {
	case signers := <-listed:
		return signers, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// signers lists the keys to offer host. Those that the configuration names come
// first, since a server allows only a few tries.
func (k *keyring) signers(host *sshconfig.Host) []ssh.Signer {
	inAgent := k.agents.get(host.Agent, func() []ssh.Signer { return k.listAgent(host.Agent) })
	certificates := slices.Clone(host.CertificateFiles)
	var keys []ssh.Signer
	for _, path := range host.IdentityFiles {
		id := k.files.get(path, func() identity { return readIdentity(path) })
		if id.public == nil {
			continue
		}
		if id.signer != nil {
			keys = append(keys, id.signer)
		} else if signer := signerOf(inAgent, id.public); signer != nil {
			keys = append(keys, signer)
		}
		if len(host.CertificateFiles) == 0 {
			certificates = append(certificates, path+"-cert.pub")
		}
	}
	for _, signer := range inAgent {
		if !host.IdentitiesOnly && signerOf(keys, signer.PublicKey()) == nil {
			keys = append(keys, signer)
		}
	}
	for _, path := range slices.Backward(certificates) {
		cert, _ := k.publics.get(path, func() ssh.PublicKey { return readPublic(path) }).(*ssh.Certificate)
		if cert == nil {
			continue
		}
		if signer := signerOf(keys, cert.Key); signer != nil {
			if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
				keys = slices.Insert(keys, 0, certified)
			}
		}
	}
	return allowed(keys, host)
}

func signerOf(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if holds([]ssh.PublicKey{signer.PublicKey()}, key) {
			return signer
		}
	}
	return nil
}

// allowed confines signers to the algorithms that the configuration accepts.
func allowed(signers []ssh.Signer, host *sshconfig.Host) (confined []ssh.Signer) {
	for _, signer := range signers {
		key, err := ssh.ParsePublicKey(signer.PublicKey().Marshal()) // an agent's keys are opaque
		algorithmSigner, ok := signer.(ssh.AlgorithmSigner)
		if err != nil || !ok {
			continue
		}
		var suffix string
		if cert, ok := key.(*ssh.Certificate); ok {
			key = cert.Key
			suffix = certSuffix
		}
		algorithms := slices.DeleteFunc(signatureAlgorithms(), func(algorithm string) bool {
			return !signsWith(key, algorithm) || len(host.PublicKeys.Filter(algorithm+suffix)) == 0
		})
		if signer, err := ssh.NewSignerWithAlgorithms(algorithmSigner, algorithms); err == nil && !tooShort(key, host) {
			confined = append(confined, signer)
		}
	}
	return confined
}

func readIdentity(path string) identity {
	// ssh ignores a private key that others can read.
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 == 0 {
		data, _ := os.ReadFile(path)
		signer, err := ssh.ParsePrivateKey(data)
		if err == nil {
			return identity{signer: signer, public: signer.PublicKey()}
		}
		if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
			return identity{public: locked.PublicKey}
		}
	}
	if public := readPublic(path); public != nil {
		return identity{public: public}
	}
	return identity{public: readPublic(path + ".pub")}
}

func readPublic(path string) ssh.PublicKey {
	data, _ := os.ReadFile(path)
	key, _, _, _, err := ssh.ParseAuthorizedKey(data)
	if err != nil {
		return nil
	}
	return key
}

func (k *keyring) listAgent(socket string) []ssh.Signer {
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil
	}
	k.mu.Lock()
	k.conns = append(k.conns, conn)
	if k.closed {
		conn.Close()
	}
	k.mu.Unlock()
	signers, _ := agent.NewClient(conn).Signers()
	return signers
}

func (k *keyring) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	for _, conn := range k.conns {
		conn.Close()
	}
}
