/* Says why it fails without flushing, and then aborts or, given an argument, hangs. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    printf("the mesh is tangled\n");
    if (argc == 1) MPI_Abort(MPI_COMM_WORLD, 7);
    fputs("hanging\n", stderr);
    for (;;) pause();
}
