/* Does the least that any launcher must: it spawns and waits, from two threads, and passes on
 * what comes down each child's pipe if asked to.
 *
 *	floor [-pipes] COUNT PROGRAM [ARGUMENT...]
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_long left;
static int piped;

static void require(int holds) {
	if (!holds)
		_exit(1);
}

static void run(char **command) {
	int ends[2], status;
	pid_t pid;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	if (piped) {
		require(pipe2(ends, O_CLOEXEC) == 0);
		posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
	}
	require(posix_spawn(&pid, command[0], &actions, NULL, command, environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	if (piped) {
		char buffer[1 << 16];
		close(ends[1]);
		for (ssize_t n; (n = read(ends[0], buffer, sizeof buffer)) != 0;)
			require(n > 0 && write(1, buffer, n) == n);
		close(ends[0]);
	}
	require(waitpid(pid, &status, 0) == pid && status == 0);
}

static void *work(void *command) {
	while (atomic_fetch_sub(&left, 1) > 0)
		run(command);
	return NULL;
}

int main(int argc, char **argv) {
	piped = argc > 1 && strcmp(argv[1], "-pipes") == 0;
	require(argc > 2 + piped);
	left = atol(argv[1 + piped]);
	char **command = argv + 2 + piped;
	pthread_t second;
	int both = left > 1;
	require(!both || pthread_create(&second, NULL, work, command) == 0);
	work(command);
	return both && pthread_join(second, NULL);
}
