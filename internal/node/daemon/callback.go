package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"os"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
)

// runCallback is a daemon that a resource manager started. Its options are
// described in package role.
func runCallback(args []string) error {
	flags := flag.NewFlagSet("prted", flag.ContinueOnError)
	contact := flags.String("contact", "", "")
	launch := flags.Uint("launch", 0, "")
	node := flags.String("node", "", "")
	nodeVar := flags.String("node-var", "", "")
	indexVar := flags.String("index-var", "", "")
	secretFile := flags.String("secret-file", "", "")
	unlink := flags.Bool("unlink", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if executable, err := os.Executable(); *unlink && err == nil {
		_ = os.Remove(executable) // Another daemon may share the folder, and have been first.
	}

	secret := os.Getenv(role.SecretVar)
	err := os.Unsetenv(role.SecretVar)
	if *secretFile != "" {
		secret, err = secure.ReadSecret(*secretFile)
	}
	if err != nil || secret == "" {
		return errors.Join(errors.New("the launcher did not pass on the DVM's secret"), err)
	}
	key, err := secure.NewKey(secret)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The index may do instead.
	join := wire.Join{Launch: uint32(*launch), Node: cmp.Or(*node, os.Getenv(*nodeVar), host), Index: -1}
	if index, err := strconv.Atoi(os.Getenv(*indexVar)); err == nil {
		join.Index = index
	}

	d := &dialer{key: key, controller: strings.Split(*contact, ",")}
	ctx, cancel := context.WithTimeout(context.Background(), joinLimit)
	parent, welcome, err := d.join(ctx, join, nil)
	cancel()
	if err != nil {
		return err
	}
	return serve(parent, welcome, Options{dialer: d, Key: key})
}
