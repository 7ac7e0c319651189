package prte

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

// An eventLog is the file of --log. It follows the DVM as any tool does, so a file
// system that hangs never holds up the controller.
type eventLog struct {
	con  *command.Console
	file *os.File
	// followed is closed when the DVM's last event has been written. It is nil until follow.
	followed chan struct{}
	failing  bool
}

// logPatience is how long the end of the command waits for the log's file system.
const logPatience = 5 * time.Second

func openEventLog(con *command.Console, path string) (*eventLog, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, command.Usage(fmt.Errorf("--log: %w", err))
	}
	return &eventLog{con: con, file: file}, nil
}

// follow records a DVM that has formed, in a goroutine that ends with the DVM.
func (l *eventLog) follow(ctx context.Context, d *dvm, formed *client.Status) error {
	c := client.New(d.controller.Connect())
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	events, err := c.FollowEvents(ctx, client.EventOptions{Past: true, Notable: true})
	if err != nil {
		return err
	}
	var up []string
	for _, n := range nodes {
		if n.State == api.NodeUp {
			up = append(up, n.Name)
		}
	}
	text := fmt.Sprintf("%s has %s on %s", formed.Name, display.Count(formed.Slots, "slot"), hostlist.Compress(up))
	l.write(&api.Event{Type: "dvm_started", Time: formed.Started, Message: text})
	l.followed = make(chan struct{})
	go func() {
		defer close(l.followed)
		for e, err := events.Next(context.Background()); err == nil; e, err = events.Next(context.Background()) {
			l.write(e)
		}
	}()
	return nil
}

// write tries each line, since a full disk may be cleared, and warns of the first of a run of failures.
func (l *eventLog) write(e *api.Event) {
	_, err := fmt.Fprintln(l.file, display.Event(e, "2006-01-02T15:04:05.000Z07:00"))
	if err != nil && !l.failing {
		l.con.Printf("warning: --log is losing lines: %v", err)
	}
	l.failing = err != nil
}

// close records how the DVM ended.
func (l *eventLog) close(status int, cause error) {
	if l.followed != nil {
		select {
		case <-l.followed:
		case <-time.After(logPatience):
			return
		}
	}
	end := &api.Event{Type: api.EventDVMEnded, Time: time.Now(), Exit: &status}
	if cause != nil {
		end.Message = cause.Error()
	}
	l.write(end)
	l.file.Close()
}
