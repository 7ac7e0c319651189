package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A holder rewrites its file every renewal. One whose file has stayed the same for leaseTime, as
// the next one's own clock measures it, is gone. Being wrong about that is safe, since a Writer
// is fenced. A lock would not do: a stopped process keeps it, and Lustre may have none.
const (
	renewal   = 250 * time.Millisecond
	leaseTime = 4 * time.Second
)

// A holder is the contents of its file.
type holder struct {
	Host     string `json:"host"`
	Pid      int    `json:"pid"`
	Renewals int64  `json:"renewals"`
	Released bool   `json:"released"`
}

// A Lease is the right to write a journal. It owns its Dir, and a goroutine until Release.
type Lease struct {
	Epoch uint32
	// Lost is closed when another has taken the journal over.
	Lost <-chan struct{}

	dir        *Dir
	holder     holder
	stop, done chan struct{}
}

// Acquire takes a journal, unless somebody is seen to hold it.
func Acquire(path, host string) (*Lease, error) {
	d, err := OpenDir(path)
	if err != nil {
		return nil, err
	}
	l, err := d.acquire(host)
	if err != nil {
		d.Close()
	}
	return l, err
}

func (d *Dir) acquire(host string) (*Lease, error) {
	names, err := d.List()
	if err != nil {
		return nil, err
	}
	if last := latest(names, holderFile); last > 0 {
		if err := d.awaitLapse(fileName(holderFile, last), host); err != nil {
			return nil, err
		}
	}
	lost := make(chan struct{})
	l := &Lease{
		Epoch: latest(names, holderFile, logFile, staleFile, historyFile) + 1, Lost: lost,
		dir: d, holder: holder{Host: host, Pid: os.Getpid()}, stop: make(chan struct{}), done: make(chan struct{}),
	}
	if err := l.claim(); errors.Is(err, fs.ErrExist) || errors.Is(err, ErrReplaced) {
		return d.acquire(host) // Another was first, and is now seen to hold it.
	} else if err != nil {
		return nil, err
	}
	go l.renew(lost)
	return l, nil
}

// awaitLapse returns once a holder is known to be gone, or an error once it is seen to live.
func (d *Dir) awaitLapse(name, host string) error {
	var first []byte
	for began := time.Now(); time.Since(began) < leaseTime; time.Sleep(renewal / 5) {
		text, err := d.Read(name)
		if errors.Is(err, fs.ErrNotExist) { // Its successor's file will keep us out.
			return nil
		} else if err != nil {
			return err
		}
		var h holder
		if json.Unmarshal(text, &h) != nil { // It is being written, or never was.
			continue
		}
		if h.Released || h.Host == host && errors.Is(syscall.Kill(h.Pid, 0), syscall.ESRCH) {
			return nil
		}
		if first == nil {
			first = text
		} else if !bytes.Equal(text, first) {
			return fmt.Errorf("%s is in use by the prte on %s (pid %d); pterm ends that DVM", d.Path(""), h.Host, h.Pid)
		}
	}
	return nil
}

// claim makes this epoch's file, which only one can, and removes those of the earlier ones.
func (l *Lease) claim() error {
	own := fileName(holderFile, l.Epoch)
	err := l.write(os.O_CREATE | os.O_EXCL)
	if errors.Is(err, fs.ErrExist) {
		return err
	}
	names, unlisted := l.dir.List()
	if latest(names, holderFile) > l.Epoch { // We were so slow that our epoch has come and gone.
		err = ErrReplaced
	}
	err = cmp.Or(err, unlisted)
	for _, name := range names {
		if epoch := epochOf(name, holderFile); err == nil && epoch != 0 && epoch < l.Epoch {
			err = l.dir.Remove(name)
		}
	}
	if err != nil {
		_ = l.dir.Remove(own) // The next one would only wait for it to lapse.
	}
	return err
}

// write opens the file each time, since closing it is what has NFS show it to other hosts.
func (l *Lease) write(flags int) error {
	f, err := l.dir.open(fileName(holderFile, l.Epoch), os.O_WRONLY|flags)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(l.holder) // It is plain data.
	_, err = fmt.Fprintf(f, "%-*s\n", len(l.holder.Host)+100, text)
	return cmp.Or(err, f.Close())
}

func (l *Lease) renew(lost chan<- struct{}) {
	defer close(l.done)
	defer l.dir.Close()
	period := time.NewTicker(renewal)
	defer period.Stop()
	for !l.holder.Released {
		select {
		case <-period.C:
			l.holder.Renewals++
		case <-l.stop:
			l.holder.Released = true
		}
		if errors.Is(l.write(0), fs.ErrNotExist) { // Any other failure may pass.
			close(lost)
			return
		}
	}
}

// Release lets the next one have the journal at once. It does not wait long for a file system
// that hangs.
func (l *Lease) Release() {
	close(l.stop)
	select {
	case <-l.done:
	case <-time.After(leaseTime):
	}
}
