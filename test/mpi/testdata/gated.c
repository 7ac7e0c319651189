/* Starts MPI, and then talks to every other rank. Before each, it waits for a file of
 * that step's name, and leaves one of its own to say that it goes on. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void gate(const char *step) {
    char name[64];
    printf("before %s\n", step);
    fflush(stdout);
    while (access(step, F_OK)) usleep(10000);
    snprintf(name, sizeof name, "%s.%d", step, (int)getpid());
    fclose(fopen(name, "w"));
}

int main(int argc, char **argv) {
    int rank, size, sum = 0;

    gate("init");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gate("talk");
    for (int shift = 0; shift < size; shift++) {
        int got;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + shift) % size, 0, &got, 1, MPI_INT, (rank + size - shift) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sum += got;
    }
    printf("sum %d\n", sum);
    MPI_Finalize();
    return 0;
}
