/* Jobs that make or meet other jobs.
 *
 *   spawn N [KEY VALUE]...   spawn N children with those info keys
 *   multiple                 spawn two apps, of one and two children
 *   failing                  spawn a child that aborts with 9
 *   other PROGRAM            try to spawn some other program
 *   accept, connect          meet through a published name
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Merges the two sides, and returns how many ranks took part in a reduction. */
static int count(MPI_Comm other, int high) {
    MPI_Comm all;
    int one = 1, total;
    MPI_Intercomm_merge(other, high, &all);
    MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
    return total;
}

static void child(MPI_Comm parent, int rank, const char *word) {
    char dir[4096];
    int *app, present;
    if (!strcmp(word, "fail")) MPI_Abort(MPI_COMM_WORLD, 9);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &present);
    printf("child %d (%s) app %d on %s in %s: %d\n", rank, word, present ? *app : -1, getenv("PMIX_HOSTNAME"),
           strrchr(getcwd(dir, sizeof dir), '/') + 1, count(parent, 1));
}

static MPI_Comm spawn(char *program, int procs, char *word, char **pairs) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Info info;
    MPI_Info_create(&info);
    for (; *pairs; pairs += 2) {
        MPI_Info_set(info, pairs[0], pairs[1]);
        if (!strcmp(pairs[0], "path")) program = strrchr(program, '/') + 1;
    }
    if (MPI_Comm_spawn(program, (char *[]){word, NULL}, procs, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE))
        children = MPI_COMM_NULL;
    MPI_Info_free(&info);
    return children;
}

static MPI_Comm meet(int accepting, int rank) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    if (!accepting) {
        if (rank == 0) MPI_Lookup_name("meeting", MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        return other;
    }
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("meeting", MPI_INFO_NULL, port);
        puts("published");
        fflush(stdout);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    if (rank == 0) MPI_Unpublish_name("meeting", MPI_INFO_NULL, port);
    return other;
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    char *none[] = {NULL};
    MPI_Comm other;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        child(other, rank, mode);
        return MPI_Finalize();
    }
    if (!strcmp(mode, "spawn")) {
        other = spawn(argv[0], atoi(argv[2]), "two words", argv + 3);
    } else if (!strcmp(mode, "failing")) {
        other = spawn(argv[0], 1, "fail", none);
    } else if (!strcmp(mode, "other")) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        puts(spawn(argv[2], 1, "word", none) == MPI_COMM_NULL ? "refused" : "spawned");
        return MPI_Finalize();
    } else if (!strcmp(mode, "multiple")) {
        MPI_Comm_spawn_multiple(2, (char *[]){argv[0], argv[0]}, (char **[]){(char *[]){"a", NULL}, (char *[]){"b", NULL}},
                                (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD, &other,
                                MPI_ERRCODES_IGNORE);
    } else {
        other = meet(!strcmp(mode, "accept"), rank);
    }
    printf("%s %d: %d\n", mode, rank, count(other, !strcmp(mode, "connect")));
    return MPI_Finalize();
}
