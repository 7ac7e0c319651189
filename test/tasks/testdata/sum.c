/* Sums the ranks, waits for the file "go" if given an argument, and sums again. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, size, sum, wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 2; round++) {
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        wrong |= sum != size * (size - 1) / 2;
        if (round == 0 && argc > 1) {
            printf("waiting\n");
            fflush(stdout);
            while (access("go", F_OK) != 0)
                usleep(20000);
        }
    }
    MPI_Finalize();
    return wrong;
}
