// Sshfloor does the least that any launcher by ssh must: it logs in to all the
// hosts at once, with ~/.ssh/id_ed25519 and ~/.ssh/known_hosts, and runs a command.
//
//	sshfloor COMMAND HOST...
package main

import (
	"log"
	"os"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: sshfloor COMMAND HOST...")
	}
	dot := os.Getenv("HOME") + "/.ssh/"
	config := &ssh.ClientConfig{
		User:              "root",
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(must(ssh.ParsePrivateKey(must(os.ReadFile(dot + "id_ed25519")))))},
		HostKeyCallback:   must(knownhosts.New(dot + "known_hosts")),
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		Config:            ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}},
	}
	var all sync.WaitGroup
	for _, host := range os.Args[2:] {
		all.Go(func() {
			client := must(ssh.Dial("tcp", host+":22", config))
			defer client.Close()
			must(os.Stdout.Write(must(must(client.NewSession()).Output(os.Args[1]))))
		})
	}
	all.Wait()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
