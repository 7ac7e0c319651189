// Does all that a pause could upset, until the file "done" exists, and says what it saw.
#define _GNU_SOURCE
#include <alloca.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SIZE = 1 << 20 };

static _Atomic long sent, received, stopping, interrupted, written;
static pthread_t first;
static int data[2], wake[2], halves[2];

static void count(int signal) { received += signal == SIGRTMIN; }

// Real-time signals are queued, so each must arrive.
static void *send_signals(void *unused) {
	while (!stopping) {
		sent += pthread_kill(first, SIGRTMIN) == 0;
		usleep(100);
	}
	return unused;
}

// These three use alloca and are called through a pointer. So they cannot be unwound while they
// sleep, which tempts to wake them.
static void *await_event(void *size) {
	struct epoll_event *event = alloca((size_t)size);
	int set = epoll_create1(0);
	event->events = EPOLLIN;
	epoll_ctl(set, EPOLL_CTL_ADD, wake[0], event);
	while (epoll_wait(set, event, 1, -1) < 0) {
		interrupted++;
	}
	return NULL;
}

static void *write_all(void *size) {
	written = write(data[1], alloca((size_t)size), SIZE);
	close(data[1]);
	return NULL;
}

static void *receive_all(void *size) {
	interrupted += recv(halves[0], alloca((size_t)size), 2, MSG_WAITALL) != 2;
	return NULL;
}

int main(int argc, char **argv) {
	int size, wrong = 0;
	pthread_t sender, waiter, writer, receiver;
	static char buffer[SIZE];
	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (pipe(data) || pipe(wake) || socketpair(AF_UNIX, SOCK_STREAM, 0, halves) || send(halves[1], "a", 1, 0) != 1) {
		return 1;
	}
	first = pthread_self();
	signal(SIGRTMIN, count);
	pthread_create(&sender, NULL, send_signals, NULL);
	pthread_create(&waiter, NULL, await_event, (void *)64);
	pthread_create(&writer, NULL, write_all, (void *)SIZE);
	pthread_create(&receiver, NULL, receive_all, (void *)64);
	puts("ready");
	fflush(stdout);

	for (long step = 0, done = 0; !done; step++) {
		long mine[2] = {step, access("done", F_OK) == 0}, sums[2];
		MPI_Allreduce(mine, sums, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		wrong += sums[0] != size * step;
		done = sums[1];
	}

	stopping = 1;
	close(wake[1]);
	send(halves[1], "b", 1, 0);
	while (read(data[0], buffer, SIZE) > 0) {
	}
	pthread_join(sender, NULL);
	pthread_join(waiter, NULL);
	pthread_join(writer, NULL);
	pthread_join(receiver, NULL);
	sched_yield(); // Any signal that is still queued comes on the way back from this.
	printf("wrong sums %d, lost signals %ld, unwritten %ld, interrupted %ld\n", wrong, sent - received, SIZE - written,
		interrupted);
	MPI_Finalize();
	return 0;
}
