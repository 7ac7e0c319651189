// Gets stuck in the way that its argument names, after printing "ready PID".
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int turns;

static void ready(void) {
	printf("ready %d\n", (int)getpid());
	fflush(stdout);
}

APART void spin(void) {
	for (turns = 1; turns;) {
	}
}

APART void doze(void) {
	pause();
	turns++;
}

// Its frame has no fixed size, so it is found only by the frame pointer.
APART void with_array(int size) {
	volatile char *array = alloca(size);
	array[0] = 1;
	doze();
	array[0] = 2;
}

APART void recurse(int depth) {
	if (depth) {
		recurse(depth - 1);
	} else {
		doze();
	}
	turns++;
}

APART void handler(int signal) {
	doze();
	turns += signal;
}

APART void *helper(void *unused) {
	doze();
	return unused;
}

// The parent of a vfork sleeps as one does that waits for a disk.
APART void uninterruptible(void) {
	if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0) {
		pause();
		_exit(0);
	}
	turns++;
}

int main(int argc, char **argv) {
	const char *how = argv[1];
	pthread_t thread;
	if (!strcmp(how, "private")) {
		prctl(PR_SET_DUMPABLE, 0);
	}
	if (!strcmp(how, "threads")) {
		pthread_create(&thread, NULL, helper, NULL);
		pthread_create(&thread, NULL, helper, NULL);
	}
	ready();
	if (!strcmp(how, "spin") || !strcmp(how, "threads")) {
		spin();
	} else if (!strcmp(how, "array")) {
		with_array(100 * argc);
	} else if (!strcmp(how, "recurse")) {
		recurse(argc);
	} else if (!strcmp(how, "handler")) {
		signal(SIGUSR1, handler);
		raise(SIGUSR1);
	} else if (!strcmp(how, "uninterruptible")) {
		uninterruptible();
	} else if (!strcmp(how, "stop")) {
		raise(SIGSTOP);
	} else {
		doze();
	}
	return turns;
}
