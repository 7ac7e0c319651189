package login

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

// refusalLasts is how long a refusal is believed. A server may change, and
// nothing but another try would show it.
const refusalLasts = 7 * 24 * time.Hour

// errBoundToFail leaves a login to ssh untried. From OpenSSH 9.8, sshd locks out an
// address for a few failed logins, even if each is followed by one that succeeds.
var errBoundToFail = errors.New("only ssh can log in there")

// refusals remembers the logins in process that a server has turned down, for this
// launch and, as empty files in the user's cache, for later ones. The files are only
// ever a reason to run ssh, so failing to read or write them is no error.
type refusals struct {
	seen  sync.Map
	prune sync.Once
}

func refusalsDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "goprte", "refused"), err
}

func (r *refusals) has(name string) bool {
	if _, seen := r.seen.Load(name); seen {
		return true
	}
	dir, err := refusalsDir()
	return err == nil && isFresh(filepath.Join(dir, name))
}

func isFresh(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) < refusalLasts
}

func (r *refusals) add(name string) {
	r.seen.Store(name, true)
	dir, err := refusalsDir()
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	r.prune.Do(func() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !isFresh(path) {
				_ = os.Remove(path)
			}
		}
	})
	_ = os.WriteFile(filepath.Join(dir, name), nil, 0o600)
}

// refusalName stands for all on our side that a login's outcome depends on, so that a
// new key or a corrected known_hosts earns another try. Hosts may share the cache.
func refusalName(route []*sshconfig.Host, config *ssh.ClientConfig, known *trust, signers []ssh.Signer) string {
	hash := sha256.New()
	self, _ := os.Hostname() // without it, hosts share their refusals
	fmt.Fprintln(hash, self, routeName(route), known.host.HostKeys, config.KeyExchanges, config.Ciphers, config.MACs)
	for _, key := range slices.Concat(known.Keys, known.Authorities, known.Revoked) {
		hash.Write(key.Marshal())
	}
	for _, signer := range signers {
		hash.Write(signer.PublicKey().Marshal())
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// isRefusal tells a handshake that would fail the same way again from one that
// was cut short.
func isRefusal(err error) bool {
	_, broken := errors.AsType[net.Error](err)
	return !broken && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, context.Canceled)
}

// foresee returns errBoundToFail if the login should be left to ssh: it has no key to
// offer, the site logs in by host, or it was refused before. Where there is no ssh,
// ours is the only try there is.
func (d *Dialer) foresee(host *sshconfig.Host, signers []ssh.Signer, name string) error {
	if len(signers) > 0 && !host.HostBased && !d.refusals.has(name) {
		return nil
	}
	if _, err := d.program.find(); err == nil {
		return errBoundToFail
	}
	return nil
}
