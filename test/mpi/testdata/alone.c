/* A program that is started with no launcher.
 *
 *   universe   print the universe's size
 *   files A B  spawn a child by each of two hostfiles, and count them
 *   wait       spawn two children; all three then wait for each other
 *   abort      spawn two children that wait, and abort with 7
 *   leave      spawn two children, part from them, and end while they sleep
 *   outlast    spawn two children, part from them, and end before their last words
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void say(const char *word, int number) {
    printf("%s %d\n", word, number);
    fflush(stdout);
}

static MPI_Comm spawn_by_files(char **argv) {
    MPI_Comm children;
    MPI_Info infos[2];
    int size;
    for (int i = 0; i < 2; i++) {
        MPI_Info_create(&infos[i]);
        MPI_Info_set(infos[i], "hostfile", argv[2 + i]);
    }
    MPI_Comm_spawn_multiple(2, (char *[]){argv[0], argv[0]}, (char **[]){argv + 1, argv + 1}, (int[]){1, 1}, infos, 0,
                            MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Comm_remote_size(children, &size);
    say("children", size);
    return children;
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    MPI_Comm other;
    int *universe, present, child, parent = getpid();

    MPI_Init(&argc, &argv);
    if (!strcmp(mode, "universe")) {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &present);
        say("universe", present ? *universe : -1);
        return MPI_Finalize();
    }
    MPI_Comm_get_parent(&other);
    child = other != MPI_COMM_NULL;
    if (!child && !strcmp(mode, "files"))
        other = spawn_by_files(argv);
    else if (!child)
        MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Bcast(&parent, 1, MPI_INT, child ? 0 : MPI_ROOT, other);
    MPI_Barrier(other);
    if (!strcmp(mode, "abort") && !child) MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(mode, "abort") || !strcmp(mode, "wait")) {
        say("waiting", getpid());
        for (;;) pause();
    }
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    if (!strcmp(mode, "files")) return 0;
    while (child && (!strcmp(mode, "leave") || kill(parent, 0) == 0)) usleep(10000);
    if (child) puts("last words");
    return 0;
}
