package doctor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/plm/ssh"
)

// Tests on several hosts are in test/ssh.

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == ProbeFlag {
		os.Exit(Probe(os.Args[2:]))
	}
	os.Exit(m.Run())
}

func script(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "script")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestFaultsAreGrouped(t *testing.T) {
	report, err := Run(t.Context(), Config{
		Hosts:   []plm.Target{{Node: "n1"}, {Node: "here"}, {Node: "n2"}, {Node: "n3"}},
		IsLocal: func(name string) bool { return name == "here" },
		SSH:     ssh.Options{Agent: script(t, "#!/bin/sh\necho \"me@$1: Permission denied.\" >&2; exit 255")},
		Dir:     "/no/such/folder",
		Program: "sh",
	})
	require.NoError(t, err)
	require.False(t, report.OK)
	var table strings.Builder
	require.NoError(t, report.WriteTable(&table))
	for _, want := range []string{
		`(?m)^login +FAULT +n\[1-3\] +me@HOST: Permission denied.\n +-> .*ssh-copy-id`,
		`(?m)^directory +FAULT +here +cannot enter /no/such/folder: no such file`,
		`(?m)^program +ok +here +/.*/sh$`,
		`\n4 hosts have a fault.\n$`,
	} {
		require.Regexp(t, want, table.String())
	}
	data, err := json.Marshal(report.Findings[1])
	require.NoError(t, err)
	require.JSONEq(t, `{"check":"login","ok":true,"detail":"this machine needs none","hosts":["here"]}`, string(data))
}

func TestProgramFaults(t *testing.T) {
	self, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	self[18], self[19] = 21, 0 // e_machine
	for program, want := range map[string]string{
		"no-such-program":                          "no-such-program",
		script(t, "#!/usr/bin/env no-such-python"): `needs "no-such-python"`,
		script(t, "#!/bin/sh\r\ntrue\r\n"):         "dos2unix",
		script(t, string(self)):                    "built for ppc64",
	} {
		results, _ := examineProgram(probeRequest{Program: program, Dir: "/", Path: "/bin:/usr/bin"})
		require.False(t, results[0].OK, want)
		require.Contains(t, results[0].Detail+results[0].Remedy, want)
	}
}

func TestLibraries(t *testing.T) {
	found, missing := parseLdd("./a: /lib/libc.so.6: version `GLIBC_2.38' not found (required by ./a)\n" +
		"\tlinux-vdso.so.1 (0x7ffd)\n\tlibx.so.1 => not found\n\tlibmpi.so.40 => /my lib/libmpi.so.40 (0x7f00)\n")
	require.Equal(t, []string{"GLIBC_2.38", "libx.so.1"}, missing)
	require.Equal(t, "Open MPI (/my lib/libmpi.so.40)", identifyMPI(found))
}

func TestOddMPIOut(t *testing.T) {
	hosts := []*probedHost{{facts: facts{MPI: "A"}}, {facts: facts{MPI: "B"}}, {facts: facts{MPI: "B"}}, {}}
	compareMPI(hosts)
	require.Equal(t, "A, but other hosts have B", hosts[0].results[0].Detail)
	require.Equal(t, []result{passed(CheckMPI, "B")}, hosts[1].results)
	require.Empty(t, hosts[3].results)
}

func TestLimits(t *testing.T) {
	require.True(t, examineDescriptors(1024, 64).OK)
	require.False(t, examineDescriptors(1024, 256).OK)
	require.True(t, examineLockedMemory(64<<10, false).OK)
	require.False(t, examineLockedMemory(64<<10, true).OK)
	require.True(t, examineLockedMemory(unix.RLIM_INFINITY, true).OK)
}

func TestAnonymous(t *testing.T) {
	require.Equal(t, "u@HOST: n10 [HOST]:22 é→ HOST.", anonymous("u@n1: n10 [10.0.0.1]:22 é→ N1.", "n1"))
}
