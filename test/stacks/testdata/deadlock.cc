// As deadlock.c.
#define OMPI_SKIP_MPICXX
#include <cstdio>
#include <mpi.h>
#include <unistd.h>

namespace solver {
template <typename T> struct Grid {
	T halo;

	__attribute__((noinline)) void exchange_halo() {
		MPI_Recv(&halo, sizeof halo, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		std::puts("exchanged");
	}
};

__attribute__((noinline)) void finish_step(const char *word) {
	MPI_Barrier(MPI_COMM_WORLD);
	std::printf("%s %s\n", word, word);
}
} // namespace solver

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	std::printf("ready %d %d\n", rank, static_cast<int>(getpid()));
	std::fflush(stdout);
	if (rank == 1) {
		solver::Grid<double>().exchange_halo();
	} else {
		solver::finish_step("finished");
	}
	MPI_Finalize();
}
