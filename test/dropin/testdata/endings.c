/* Ends in the way that its argument names. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, *universe, present;
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(argv[1], "unfinalized")) return 0;
    if (!strcmp(argv[1], "fails") && rank == 1) return 3;
    if (!strcmp(argv[1], "fails")) pause();
    if (!strcmp(argv[1], "universe")) {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &present);
        printf("%d\n", present ? *universe : -1);
    }
    if (!strcmp(argv[1], "spawn")) {
        MPI_Comm_spawn(argv[0], (char *[]){"child", NULL}, 3, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Barrier(other); /* MPICH's disconnect does not wait until every child has connected. */
        MPI_Comm_disconnect(&other);
    }
    if (!strcmp(argv[1], "child")) {
        MPI_Comm_get_parent(&other);
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
        puts("child");
    }
    MPI_Finalize();
    if (!strcmp(argv[1], "fails-last")) {
        if (rank == 1) return 3;
        sleep(1);
        puts("late");
    }
    return 0;
}
