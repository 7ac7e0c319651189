package client

import (
	"os"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/limits"
)

// NewSpec returns the job that "prun --stdin none COMMAND" would submit from this
// process. Its ranks fill every slot, get our environment, umask and Limits, start
// in our current folder, and are made to flush their lines as KeepMPILines says. Under
// "prtectl reserve" it runs in the reservation. Change any field before Spawn.
//
// No rank reads input unless Stdin is set, since it would wait for what the caller
// may never write. Parameter files, $PRTE_MCA_* and $MPIEXEC_TIMEOUT are not read.
//
// It fails only if the current folder cannot be found, as after its removal.
func NewSpec(command ...string) (*Spec, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, api.Errorf(CodeFailed, "cannot find the current folder, which may have been removed: %v", err)
	}
	app := App{Command: slices.Clone(command)}
	for _, name := range []string{api.ReservationVar, api.DVMVar} {
		if _, set := os.LookupEnv(name); set {
			app.Env = append(app.Env, EnvEdit{Op: EnvUnset, Name: name})
		}
	}
	spec := &Spec{Apps: []App{app}, Env: os.Environ(), Dir: dir, Output: OutputOptions{KeepLines: KeepMPILines}}
	spec.Limits = limits.Current()
	if id := os.Getenv(api.ReservationVar); id != "" {
		spec.Targets = []Target{{ID: id}}
	}
	return spec, nil
}

// NewTask returns the task that the command would be as a line of a task file: the
// job of NewSpec, but with one rank. It fails as NewSpec does.
func NewTask(command ...string) (*Task, error) {
	spec, err := NewSpec(command...)
	if err != nil {
		return nil, err
	}
	spec.Apps[0].Procs = 1
	return &Task{Spec: *spec}, nil
}
