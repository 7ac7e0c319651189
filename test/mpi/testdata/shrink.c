/* Survives a failure with Open MPI's ULFM. The last rank kills itself or, given
 * "wait", waits for its node to be lost. */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, class, sum;
    MPI_Comm survivors;

    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        if (argc == 1) raise(SIGKILL);
        puts("waiting");
        fflush(stdout);
        for (;;) pause();
    }
    MPI_Error_class(MPI_Recv(&sum, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), &class);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_size(survivors, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, survivors);
    printf("%d of %d: %s, sum %d\n", rank, size, class == MPIX_ERR_PROC_FAILED ? "told" : "not told", sum);
    return MPI_Finalize();
}
