package pmix

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

// Advertise writes the files by which libpmix's tools find a server. They
// search $TMPDIR and the folders in it for names with their own host's.
func (s *Server) Advertise() error {
	s.advertising.Lock()
	defer s.advertising.Unlock()
	dir, err := s.SessionDir()
	if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	text := fmt.Appendf(nil, "%s\n%s\n%d\n%d:%d\n%s\n",
		s.uri, Version, os.Getpid(), os.Geteuid(), os.Getegid(), time.Now().Format(time.ANSIC))
	// A tool must never read half a file, so each gets its name when it is whole.
	draft := filepath.Join(dir, "rendezvous")
	for _, suffix := range []string{"", "." + strconv.Itoa(os.Getpid()), "." + s.self().Job} {
		if err := os.WriteFile(draft, text, 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, filepath.Join(dir, "pmix."+hostlist.WithoutDomain(host)+".tool"+suffix)); err != nil {
			return err
		}
	}
	return nil
}
