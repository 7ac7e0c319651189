/* Makes a communicator from each process set named, without MPI_Init. "even"
 * stands for the even ranks, which the odd ones take no part in. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group world, group;
    MPI_Comm comm;
    int rank, size, member, sum;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "even"))
            MPI_Group_range_incl(world, 1, (int[][3]){{0, size - 1, 2}}, &group);
        else
            MPI_Group_from_session_pset(session, argv[i], &group);
        MPI_Group_rank(group, &member);
        if (member != MPI_UNDEFINED) {
            MPI_Comm_create_from_group(group, argv[i], MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
            MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
            printf("%s %d: sum %d\n", argv[i], rank, sum);
            MPI_Comm_free(&comm);
        }
        MPI_Group_free(&group);
    }
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
