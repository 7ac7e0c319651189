/* Folds a sum over all ranks into a number for 100 steps, and keeps a checkpoint in the file
 * that it is given. With a second argument, its first attempt waits for ever half way. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, step = 0;
	long value = 1;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	FILE *file = fopen(argv[1], "r");
	if (file && (fscanf(file, "%d %ld", &step, &value) != 2 || fclose(file)))
		MPI_Abort(MPI_COMM_WORLD, 2);
	if (rank == 0)
		printf("from step %d\n", step);
	while (step < 100) {
		long part = value * (rank + 1) + step++;
		MPI_Allreduce(&part, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		value %= 1000003;
		if (step != 50 || rank != 0)
			continue;
		file = fopen(argv[1], "w");
		fprintf(file, "%d %ld\n", step, value);
		fclose(file);
		if (argc > 2 && atoi(getenv("PRTE_ATTEMPT")) == 1) {
			puts("paused");
			fflush(stdout);
			pause();
		}
	}
	if (rank == 0)
		printf("result %ld\n", value);
	return MPI_Finalize();
}
