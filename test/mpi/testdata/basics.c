/* What every MPI program does, and the ways in which one goes wrong. The first
 * argument picks a way, which befalls the last rank. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int attribute(int key) {
    int *value, present;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &present);
    return present ? *value : -1;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int rank, size, sum, shared;
    MPI_Comm node;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &shared);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!strcmp(mode, "segfault")) {
        if (rank == size - 1) raise(SIGSEGV);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (!strcmp(mode, "attributes"))
        printf("%d: app %d universe %d\n", rank, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
    else
        printf("%d of %d: sum %d shared %d\n", rank, size, sum, shared);
    fflush(stdout);

    if (rank == size - 1) {
        if (!strcmp(mode, "abort")) MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
        if (!strcmp(mode, "kill")) raise(SIGKILL);
        if (!strcmp(mode, "unfinalized")) _exit(0);
    } else if (!strcmp(mode, "abort") || !strcmp(mode, "kill") || !strcmp(mode, "unfinalized")) {
        for (;;) pause(); /* only the runtime can end this */
    }
    MPI_Comm_free(&node);
    MPI_Finalize();
    return 0;
}
