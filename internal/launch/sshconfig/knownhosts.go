package sshconfig

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"strings"

	"golang.org/x/crypto/ssh"
)

// KnownHosts is a known_hosts file. Its keys are decoded only when a host
// matches, since a site's file may list many thousands.
type KnownHosts []knownHost

type knownHost struct {
	marker, names, key string
}

// HostKeys is what known_hosts files say about one host.
type HostKeys struct {
	Keys, Authorities, Revoked []ssh.PublicKey
	// Listed is also true when the host's only keys are ones that we cannot read.
	Listed bool
}

// ParseKnownHosts reads a file's text. Like ssh, it skips lines that make no sense.
func ParseKnownHosts(text string) KnownHosts {
	var hosts KnownHosts
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		var marker string
		if len(fields) > 0 && fields[0][0] == '@' {
			marker, fields = fields[0], fields[1:]
		}
		if len(fields) >= 3 && fields[0][0] != '#' {
			hosts = append(hosts, knownHost{marker: marker, names: fields[0], key: fields[2]})
		}
	}
	return hosts
}

// Collect adds the file's entries for a Host.KeyName to found.
func (k KnownHosts) Collect(name string, found *HostKeys) {
	for _, entry := range k {
		if !entry.matches(name) {
			continue
		}
		found.Listed = found.Listed || entry.marker != "@revoked"
		blob, _ := base64.StdEncoding.DecodeString(entry.key) // a bad one fails below
		key, err := ssh.ParsePublicKey(blob)
		switch {
		case err != nil:
		case entry.marker == "":
			found.Keys = append(found.Keys, key)
		case entry.marker == "@cert-authority":
			found.Authorities = append(found.Authorities, key)
		case entry.marker == "@revoked":
			found.Revoked = append(found.Revoked, key)
		}
	}
}

func (k knownHost) matches(name string) bool {
	hashed, ok := strings.CutPrefix(k.names, "|1|")
	if !ok {
		return matchList(strings.ToLower(k.names), name)
	}
	salt64, want, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(salt64)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == want
}
