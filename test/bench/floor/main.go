// Floor does the least that any launcher must: it forks and waits, from four
// threads, and throws away what comes down each child's pipe if asked to.
//
//	floor [-pipes] COUNT PROGRAM [ARGUMENT...]
package main

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

func main() {
	args := os.Args[1:]
	pipes := len(args) > 0 && args[0] == "-pipes"
	if pipes {
		args = args[1:]
	}
	if len(args) < 2 {
		os.Exit(2)
	}
	count, err := strconv.ParseInt(args[0], 10, 64)
	check(err)
	var next atomic.Int64
	var all sync.WaitGroup
	env := os.Environ()
	for range min(count, 4) {
		all.Go(func() {
			for next.Add(1) <= count {
				run(args[1:], env, pipes)
			}
		})
	}
	all.Wait()
}

func run(args, env []string, piped bool) {
	pipe := [2]int{0, 1}
	if piped {
		check(syscall.Pipe2(pipe[:], syscall.O_CLOEXEC))
	}
	pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, uintptr(pipe[1]), 2}})
	check(err)
	if piped {
		check(syscall.Close(pipe[1]))
		buffer := make([]byte, 64<<10)
		for n := 1; n > 0; {
			n, err = syscall.Read(pipe[0], buffer)
			check(err)
			_, err = syscall.Write(1, buffer[:n])
			check(err)
		}
		check(syscall.Close(pipe[0]))
	}
	var status syscall.WaitStatus
	_, err = syscall.Wait4(pid, &status, 0, nil)
	check(err)
	if status != 0 {
		os.Exit(1)
	}
}

func check(err error) {
	if err != nil {
		println("floor:", err.Error())
		os.Exit(1)
	}
}
