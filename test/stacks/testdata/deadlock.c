// Rank 1 waits for a message that nobody sends, and the others wait for it.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) int exchange_halo(void) {
	int halo;
	MPI_Recv(&halo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return halo;
}

__attribute__((noinline)) void finish_step(void) {
	MPI_Barrier(MPI_COMM_WORLD);
	puts("finished");
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	printf("ready %d %d\n", rank, (int)getpid());
	fflush(stdout);
	if (rank == 1) {
		exchange_halo();
	} else {
		finish_step();
	}
	MPI_Finalize();
	return 0;
}
