package pmi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/rank/spawn"
)

// spawnKeys are one version's words for the parts of a spawn.
type spawnKeys struct {
	program, procs, arg  string
	firstArg             int
	infoKey, infoValue   string
	preputKey, preputVal string
}

var (
	keys1 = spawnKeys{"execname", "nprocs", "arg", 1, "info_key_", "info_val_", "preput_key_", "preput_val_"}
	keys2 = spawnKeys{"subcmd", "maxprocs", "argv", 0, "infokey", "infoval", "ppkey", "ppval"}
)

// spawnBlock gathers PMI-1's blocks, one for each program, and answers after the last.
func (c *session) spawnBlock(m message, size int) error {
	c.blockBytes += size
	if c.blockBytes > maxMessage {
		return errTooLong
	}
	c.blocks = append(c.blocks, m)
	// Newer clients give the total in the first block only.
	if total, err := c.blocks[0].number("totspawns"); err == nil && len(c.blocks) < total {
		return nil
	}
	c.spawn(c.blocks, keys1, c.reply1("spawn"))
	c.blocks = nil
	c.blockBytes = 0
	return nil
}

// spawnBlocks2 cuts PMI-2's one message before each program but the first.
func spawnBlocks2(m message) (blocks []message) {
	start := 0
	programs := 0
	for i, f := range m {
		if f.key == keys2.program {
			programs++
			if programs > 1 {
				blocks = append(blocks, m[start:i])
				start = i
			}
		}
	}
	return append(blocks, m[start:])
}

// series returns the values of key+first, key+(first+1) and so on.
func series(fields map[string]string, key string, first int) (values []string) {
	for i := first; ; i++ {
		value, ok := fields[indexed(key, i)]
		if !ok {
			return values
		}
		values = append(values, value)
	}
}

func (c *session) request(blocks []message, keys spawnKeys) (*spawn.Request, error) {
	r := spawn.Child(c.job.Launch, c.rank)
	r.Spec.Preput = map[string]string{}
	for _, block := range blocks {
		fields := map[string]string{}
		for _, f := range block {
			fields[f.key] = f.value
		}
		procs, err := block.number(keys.procs)
		if err != nil {
			return nil, err
		}
		if procs < 1 || fields[keys.program] == "" {
			return nil, errors.New("it needs a program and at least one process")
		}
		app := r.Add(slices.Insert(series(fields, keys.arg, keys.firstArg), 0, fields[keys.program]), procs)
		for i, key := range series(fields, keys.infoKey, 0) {
			if err := r.Hint(app, key, fields[indexed(keys.infoValue, i)]); err != nil {
				return nil, fmt.Errorf("info key %s: %w", key, err)
			}
		}
		for i, key := range series(fields, keys.preputKey, 0) {
			r.Spec.Preput[key] = fields[indexed(keys.preputVal, i)]
		}
	}
	return r, nil
}

// spawn answers from a goroutine that ends with the launch, or with the job.
func (c *session) spawn(blocks []message, keys spawnKeys, answer reply) {
	go func() {
		var id string
		var err error
		panicked := contain.Run(func() { id, err = c.launch(blocks, keys) })
		if err := cmp.Or(panicked, err); err != nil {
			c.host.PrintError(c.rank, "cannot spawn: "+err.Error())
			answer(spawnFailed)
			return
		}
		answer("", field{"jobid", id})
	}()
}

func (c *session) launch(blocks []message, keys spawnKeys) (string, error) {
	r, err := c.request(blocks, keys)
	if err != nil {
		return "", err
	}
	dvm := c.host.Dial()
	defer dvm.Close()
	job, _, err := r.Start(c.ctx, dvm)
	if err != nil {
		return "", err
	}
	return job.ID, nil
}
