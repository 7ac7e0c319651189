package secure

import (
	"cmp"
	"errors"
	"flag"
	"os"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/transport/role"
)

// A Callback is what a process that a resource manager started needs in order to dial
// whoever launched it.
type Callback struct {
	Key     *Key
	Contact []string
	Launch  uint32
	Node    string
	// Index is the task's place in its launch, or -1.
	Index int
}

// ReadCallback acts on the options that package role describes. It takes the secret out of
// the environment.
func ReadCallback(args []string) (*Callback, error) {
	flags := flag.NewFlagSet("prted", flag.ContinueOnError)
	contact := flags.String("contact", "", "")
	launch := flags.Uint("launch", 0, "")
	node := flags.String("node", "", "")
	nodeVar := flags.String("node-var", "", "")
	indexVar := flags.String("index-var", "", "")
	secretFile := flags.String("secret-file", "", "")
	unlink := flags.Bool("unlink", false, "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if executable, err := os.Executable(); *unlink && err == nil {
		_ = os.Remove(executable) // Another daemon may share the folder, and have been first.
	}

	secret := os.Getenv(role.SecretVar)
	err := os.Unsetenv(role.SecretVar)
	if *secretFile != "" {
		secret, err = ReadSecret(*secretFile)
	}
	if err != nil || secret == "" {
		return nil, errors.Join(errors.New("the launcher did not pass on the DVM's secret"), err)
	}
	key, err := NewKey(secret)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // The index may do instead.
	c := &Callback{
		Key: key, Contact: strings.Split(*contact, ","),
		Launch: uint32(*launch), Node: cmp.Or(*node, os.Getenv(*nodeVar), host), Index: -1,
	}
	if index, err := strconv.Atoi(os.Getenv(*indexVar)); err == nil {
		c.Index = index
	}
	return c, nil
}
