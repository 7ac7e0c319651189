/* A client of Slurm's libpmi2, which makes each call that goprte serves. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int spawned, size, rank, app, found, length;
static char job[256], value[PMI2_MAX_VALLEN];

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == PMI2_SUCCESS)

static void exchange(void) {
    char key[PMI2_MAX_KEYLEN];
    sprintf(key, "card-%d", rank);
    sprintf(value, "a=b; from %d", rank);
    OK(PMI2_KVS_Put(key, value));
    OK(PMI2_KVS_Fence());
    sprintf(key, "card-%d", (rank + 1) % size);
    OK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length));
    printf("%d of %d: got %s\n", rank, size, value);
    CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", value, sizeof value, &length) != PMI2_SUCCESS);
}

static void attributes(void) {
    if (!strcmp(getenv("MPI_LOCALRANKID"), "0")) OK(PMI2_Info_PutNodeAttr("node", getenv("PRTE_NODE_NAME")));
    OK(PMI2_Info_GetNodeAttr("node", value, sizeof value, &found, 1));
    printf("%d on %s\n", rank, value);
    OK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
    if (rank == 0) printf("mapping %s\n", value);
}

static void names(void) {
    if (rank == 0) OK(PMI2_Nameserv_publish("service", NULL, "the port"));
    OK(PMI2_KVS_Fence());
    OK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
    CHECK(!strcmp(value, "the port"));
    OK(PMI2_KVS_Fence());
    if (rank == 0) OK(PMI2_Nameserv_unpublish("service", NULL));
    OK(PMI2_KVS_Fence());
    CHECK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value) != PMI2_SUCCESS);
}

static void spawn(const char *self) {
    const struct MPID_Info host = {.key = "host", .value = "node2"}, preput = {.key = "parent", .value = "rank 0"};
    int errors[2] = {-1, -1};
    OK(PMI2_Job_Spawn(2, (const char *[]){self, self}, (int[]){1, 1},
                      (const char **[]){(const char *[]){"one", NULL}, (const char *[]){"two words", NULL}}, (int[]){1, 1},
                      (int[]){1, 1}, (const struct MPID_Info *[]){&host, &host}, 1, (const struct MPID_Info *[]){&preput},
                      value, sizeof value, errors));
    CHECK(*value && strcmp(value, job) && !errors[0] && !errors[1]);
}

int main(int argc, char **argv) {
    OK(PMI2_Init(&spawned, &size, &rank, &app));
    OK(PMI2_Job_GetId(job, sizeof job));
    if (spawned) {
        OK(PMI2_KVS_Get(job, PMI2_ID_NULL, "parent", value, sizeof value, &length));
        printf("child %d (%s) app %d on %s of %s\n", rank, argv[1], app, getenv("PRTE_NODE_NAME"), value);
    } else if (argc == 1) {
        exchange();
        attributes();
        names();
    } else if (!strcmp(argv[1], "spawn")) {
        spawn(argv[0]);
    } else {
        PMI2_Abort(1, argv[1]);
    }
    OK(PMI2_Finalize());
}
