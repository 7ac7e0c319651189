/* Says what MPICH has learned through PMI: the kinds of memory that were asked for, and
 * which rank has died. The last of three kills itself. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, found, failed = 0, dead;
    char kinds[256] = "";
    MPI_Info info;
    MPI_Group world, group;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds, &found);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) raise(SIGKILL);
    while (!failed) {
        usleep(10000);
        MPIX_Comm_get_failed(MPI_COMM_WORLD, &group);
        MPI_Group_size(group, &failed);
    }
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, 1, &(int){0}, world, &dead);
    printf("%d lost %d, and has %s\n", rank, dead, kinds);
    fflush(stdout);
    /* MPI_Finalize would wait for the dead. To go without is a death too, which the other must not hear of. */
    MPI_Sendrecv_replace(&dead, 1, MPI_INT, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    _exit(0);
}
