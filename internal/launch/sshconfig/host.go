package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Host holds the settings for one destination, with defaults filled in and
// paths expanded.
type Host struct {
	HostName, User string
	Port           int
	Network        string // "tcp", "tcp4" or "tcp6"
	// ConnectTimeout is 0 if the configuration sets none.
	ConnectTimeout time.Duration
	// Jumps are the hosts of ProxyJump, nearest first.
	Jumps []Jump

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	Agent                           string // the agent's socket, or empty
	ForwardAgent                    bool
	// HostBased says that ssh would try a host-based login before any key.
	HostBased bool

	HostKeyAlias                     string
	UserKnownHosts, GlobalKnownHosts []string
	// AcceptNew says that an unknown host's key is to be trusted and recorded.
	AcceptNew, HashKnownHosts bool
	RequiredRSASize           int

	KeyExchanges, Ciphers, MACs        Algorithms
	HostKeys, PublicKeys, CASignatures Algorithms

	// SendEnv holds patterns of variables to pass on; SetEnv holds NAME=VALUE.
	SendEnv, SetEnv []string
}

// A Jump is one host on the way to another. User and Port may be zero.
type Jump struct {
	Name, User string
	Port       int
}

// Address is what to dial.
func (h *Host) Address() string { return net.JoinHostPort(h.HostName, strconv.Itoa(h.Port)) }

// KeyName is the name under which known_hosts files list the host.
func (h *Host) KeyName() string {
	switch {
	case h.HostKeyAlias != "":
		return h.HostKeyAlias
	case h.Port != 22:
		return fmt.Sprintf("[%s]:%d", h.HostName, h.Port)
	}
	return h.HostName
}

var errLeftToSSH = errors.New("it is left to ssh")

func (l *lookup) host(hostName string) (*Host, error) {
	h := &Host{
		HostName: hostName, User: l.account.Name, Port: 22, Network: "tcp", RequiredRSASize: 1024,
		Agent:            "SSH_AUTH_SOCK",
		IdentityFiles:    l.lists["identityfile"],
		CertificateFiles: l.lists["certificatefile"],
		SendEnv:          l.lists["sendenv"],
		UserKnownHosts:   []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"},
		GlobalKnownHosts: []string{"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"},
	}
	if h.IdentityFiles == nil {
		h.IdentityFiles = []string{"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"}
	}
	for keyword, d := range l.first {
		if err := h.set(cmp.Or(d.keyword, keyword), d.args); err != nil {
			return nil, fmt.Errorf("%s: %s %s: %w", d.where, d.keyword, d.args[0], err)
		}
	}
	return h, l.expandPaths(h)
}

func (h *Host) set(keyword string, args []string) (err error) {
	value := args[0]
	switch keyword {
	case "hostname": // the lookup has worked it out
	case "user":
		h.User = value
		if strings.ContainsAny(value, "%$") {
			err = errLeftToSSH // only some versions expand these
		}
	case "port":
		h.Port, err = parsePort(value)
	case "addressfamily":
		if h.Network = map[string]string{"any": "tcp", "inet": "tcp4", "inet6": "tcp6"}[value]; h.Network == "" {
			err = errLeftToSSH
		}
	case "connecttimeout":
		h.ConnectTimeout, err = parseTime(value)
	case "proxyjump":
		h.Jumps, err = parseJumps(value)
	case "identitiesonly":
		h.IdentitiesOnly, err = parseBool(value)
	case "identityagent":
		h.Agent = value
	case "forwardagent":
		h.ForwardAgent, err = parseBool(value)
	case "hostbasedauthentication":
		h.HostBased, err = parseBool(value)
	case "hostkeyalias":
		h.HostKeyAlias = strings.ToLower(value)
	case "userknownhostsfile":
		h.UserKnownHosts = args
	case "globalknownhostsfile":
		h.GlobalKnownHosts = args
	case "stricthostkeychecking":
		value = strings.ToLower(value)
		h.AcceptNew = slices.Contains([]string{"no", "false", "off", "accept-new"}, value)
		if !h.AcceptNew && !slices.Contains([]string{"yes", "true", "ask"}, value) {
			err = errLeftToSSH
		}
	case "hashknownhosts":
		h.HashKnownHosts, err = parseBool(value)
	case "requiredrsasize", "rsaminsize":
		h.RequiredRSASize, err = strconv.Atoi(value)
	case "kexalgorithms":
		h.KeyExchanges = Algorithms(value)
	case "ciphers":
		h.Ciphers = Algorithms(value)
	case "macs":
		h.MACs = Algorithms(value)
	case "hostkeyalgorithms":
		h.HostKeys = Algorithms(value)
	case "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes":
		h.PublicKeys = Algorithms(value)
	case "casignaturealgorithms":
		h.CASignatures = Algorithms(value)
	case "setenv":
		h.SetEnv = args
	default:
		if !harmless(keyword, strings.ToLower(value)) {
			err = errLeftToSSH
		}
	}
	return err
}

// harmless reports whether a login by public key may ignore a setting: it
// changes neither where we go, nor whom we trust, nor what the command sees.
func harmless(keyword, value string) bool {
	switch keyword {
	case "addkeystoagent", "batchmode", "canonicaldomains", "canonicalizefallbacklocal", "canonicalizemaxdots",
		"challengeresponseauthentication", "clearallforwardings", "compression", "connectionattempts",
		"controlmaster", "controlpersist", "enableescapecommandline", "enablesshkeysign", "escapechar",
		"exitonforwardfailure", "fingerprinthash", "forwardx11", "forwardx11timeout", "forwardx11trusted",
		"gssapiauthentication", "gssapikexalgorithms", "gssapikeyexchange", "gssapitrustdns",
		"hostbasedacceptedalgorithms", "hostbasedkeytypes", "ignoreunknown", "ipqos",
		"kbdinteractiveauthentication", "loglevel", "numberofpasswordprompts", "obscurekeystroketiming",
		"passwordauthentication", "protocol", "requesttty", "serveralivecountmax", "serveraliveinterval",
		"syslogfacility", "tcpkeepalive", "updatehostkeys", "usekeychain", "useroaming", "visualhostkey",
		"xauthlocation":
		return true
	case "canonicalizehostname", "checkhostip", "gssapidelegatecredentials", "nohostauthenticationforlocalhost",
		"permitlocalcommand", "tunnel", "verifyhostkeydns":
		return value == "no" || value == "false"
	case "controlpath", "knownhostscommand", "pkcs11provider", "proxycommand", "remotecommand":
		return value == "none"
	case "pubkeyauthentication":
		return value == "yes" || value == "true"
	case "preferredauthentications":
		return strings.HasPrefix(value, "publickey")
	}
	return false
}

func parseBool(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "yes", "true":
		return true, nil
	case "no", "false":
		return false, nil
	}
	return false, errLeftToSSH
}

// parseTime reads seconds, or a time with units such as 1m30s.
func parseTime(value string) (time.Duration, error) {
	if value == "none" {
		return 0, nil
	}
	if _, err := strconv.Atoi(value); err == nil {
		value += "s"
	}
	return time.ParseDuration(value)
}

func parsePort(value string) (int, error) {
	port, err := strconv.ParseUint(value, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("not a port number")
	}
	return int(port), nil
}

// parseJumps reads a list of [ssh://][user@]host[:port].
func parseJumps(value string) (jumps []Jump, err error) {
	if strings.EqualFold(value, "none") {
		return nil, nil
	}
	for hop := range strings.SplitSeq(value, ",") {
		jump := Jump{Name: strings.TrimPrefix(hop, "ssh://")}
		if at := strings.LastIndexByte(jump.Name, '@'); at >= 0 {
			jump.User, jump.Name = jump.Name[:at], jump.Name[at+1:]
		}
		if name, port, splitErr := net.SplitHostPort(jump.Name); splitErr == nil {
			jump.Name = name
			jump.Port, err = parsePort(port)
		}
		if jump.Name = strings.Trim(jump.Name, "[]"); err != nil || jump.Name == "" || strings.ContainsAny(hop, "%$") {
			return nil, errLeftToSSH
		}
		jumps = append(jumps, jump)
	}
	return jumps, nil
}

func (l *lookup) expandPaths(h *Host) (err error) {
	known := tokens{
		'd': l.account.Home, 'h': h.HostName, 'i': strconv.Itoa(os.Getuid()), 'k': cmp.Or(h.HostKeyAlias, l.original),
		'n': l.original, 'p': strconv.Itoa(h.Port), 'r': h.User, 'u': l.account.Name,
	}
	for _, paths := range []*[]string{&h.IdentityFiles, &h.CertificateFiles, &h.UserKnownHosts, &h.GlobalKnownHosts} {
		var expanded []string
		for _, path := range *paths {
			if path == "none" {
				continue
			}
			if path, err = expand(path, l.account.Home, known); err != nil {
				return err
			}
			expanded = append(expanded, path)
		}
		*paths = expanded
	}
	switch {
	case h.Agent == "none":
		h.Agent = ""
	case h.Agent == "SSH_AUTH_SOCK", strings.HasPrefix(h.Agent, "$") && !strings.HasPrefix(h.Agent, "${"):
		h.Agent = os.Getenv(strings.TrimPrefix(h.Agent, "$"))
	default:
		h.Agent, err = expand(h.Agent, l.account.Home, known)
	}
	return err
}
