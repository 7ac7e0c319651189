/* Takes longer to save its state on SIGTERM than Open MPI 4 survives without its server. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static void save(int signal) {
    sleep(2);
    _exit(write(1, "saved\n", 6) < 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    signal(SIGTERM, save);
    if (write(1, "up\n", 3) < 0) return 1;
    for (;;) pause();
}
