package topo

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// WatchLinks calls changed whenever the kernel reports on a network interface's
// link or addresses, and once as soon as it listens, so that nothing is missed
// since an earlier DiscoverDevices. The caller then discovers again and
// compares with Changed. It blocks until ctx ends, and then returns nil.
func WatchLinks(ctx context.Context, changed func()) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return fmt.Errorf("watching network links: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "netlink")
	defer socket.Close()
	groups := uint32(unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR)
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return fmt.Errorf("watching network links: %w", err)
	}
	conn, err := socket.SyscallConn()
	if err != nil {
		return fmt.Errorf("watching network links: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	for {
		changed()
		var failure error
		if err := conn.Read(func(fd uintptr) (heard bool) {
			heard, failure = drain(int(fd))
			return heard || failure != nil
		}); err != nil {
			failure = err
		}
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if failure != nil {
			return fmt.Errorf("watching network links: %w", failure)
		}
	}
}

// drain discards the waiting messages, so that a burst costs one discovery. An
// overflow of the socket is news like any other.
func drain(fd int) (heard bool, err error) {
	var discard [1]byte
	for {
		switch _, err := unix.Read(fd, discard[:]); {
		case errors.Is(err, unix.EAGAIN):
			return heard, nil
		case err == nil || errors.Is(err, unix.ENOBUFS):
			heard = true
		case !errors.Is(err, unix.EINTR):
			return heard, err
		}
	}
}
