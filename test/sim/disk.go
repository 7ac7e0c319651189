package sim

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"syscall"
)

// A disk is the journal's folder, which every host sees. What a host has not synced is lost with
// it, from any byte on.
type disk struct {
	world *World
	files map[string]*file
	full  bool
	// failure is called in place of the step that comes after countdown more.
	failure   func()
	countdown int
}

type file struct {
	data   []byte
	synced int
	// writer is the host that has the rest in its cache.
	writer string
}

func (k *disk) failAfter(steps int, failure func()) { k.countdown, k.failure = steps, failure }

func (k *disk) loseUnsynced(host string) {
	for _, name := range slices.Sorted(maps.Keys(k.files)) {
		if f := k.files[name]; f.writer == host && f.synced < len(f.data) {
			kept := []int{f.synced, len(f.data), f.synced + k.world.random.IntN(len(f.data)-f.synced)}
			f.data = f.data[:kept[k.world.random.IntN(len(kept))]]
			f.synced = len(f.data)
		}
	}
}

// A mount is one process's journal.Folder.
type mount struct {
	*disk
	process *daemon
}

var errDead = errors.New("the process has died")

// step fails if the process has died before it.
func (m mount) step() error {
	m.countdown--
	if m.failure != nil && m.countdown < 0 {
		failure := m.failure
		m.failure = nil
		failure()
	}
	if !m.process.alive {
		return errDead
	}
	return nil
}

func (m mount) Path(name string) string          { return "/journal/" + name }
func (m mount) List() ([]string, error)          { return slices.Sorted(maps.Keys(m.files)), nil }
func (m mount) Exists(name string) (bool, error) { return m.files[name] != nil, m.step() }

// Free is little, so that logs are compacted often.
func (m mount) Free() int64 {
	if m.full {
		return 0
	}
	return 64 << 10
}

func (m mount) Read(name string) ([]byte, error) {
	f := m.files[name]
	if f == nil {
		return nil, fs.ErrNotExist
	}
	if m.process != nil && f.writer != m.process.host.Name {
		return f.data[:f.synced], nil
	}
	return f.data, nil
}

func (m mount) Write(name string, offset int64, data []byte) error {
	err := m.step()
	if err != nil {
		return err
	}
	if m.full {
		data, err = data[:len(data)/2], syscall.ENOSPC
	}
	if m.files[name] == nil {
		m.files[name] = &file{}
	}
	f := m.files[name]
	f.data = append(f.data[:offset], data...)
	f.synced, f.writer = min(f.synced, int(offset)), m.process.host.Name
	return err
}

func (m mount) Cut(name string, size int64) error {
	err := m.step()
	if f := m.files[name]; err == nil && f != nil {
		f.data = f.data[:size]
		f.synced = min(f.synced, int(size))
	}
	return err
}

func (m mount) Sync(name string) error {
	err := m.step()
	if f := m.files[name]; err == nil && f != nil {
		f.synced = len(f.data)
	}
	return err
}

func (m mount) Rename(from, to string) error {
	if err := m.step(); err != nil {
		return err
	}
	if m.files[from] == nil {
		return fs.ErrNotExist
	}
	m.files[to] = m.files[from]
	delete(m.files, from)
	return nil
}

func (m mount) Remove(name string) error {
	err := m.step()
	if err == nil {
		delete(m.files, name)
	}
	return err
}
