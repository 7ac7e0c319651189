/* What a rank is told: of itself and its node, of its parent, and of ranks that die or go quiet. */
#include "check.h"

#include <signal.h>
#include <sys/stat.h>

static char *self;
static pmix_proc_t *all;

static pmix_proc_t *peer(pmix_rank_t rank) { return proc(me.nspace, rank); }
static void fence(void) { OK(PMIx_Fence(all, 1, NULL, 0)); }
static pmix_info_t number(const char *key, uint32_t n) { return info(key, &n, PMIX_UINT32); }

static pmix_value_t *get(const pmix_proc_t *p, const char *key) {
    pmix_value_t *v;
    expect(__LINE__, key, PMIX_SUCCESS, PMIx_Get(p, key, NULL, 0, &v));
    return v;
}

static char *ranks(pmix_value_t *v) {
    char *s = calloc(v->data.darray->size + 1, 1);
    CHECK(v->type == PMIX_DATA_ARRAY && v->data.darray->type == PMIX_PROC);
    for (size_t i = 0; i < v->data.darray->size; i++) s[i] = '0' + ((pmix_proc_t *)v->data.darray->array)[i].rank;
    return s;
}

static char *uri_of(pmix_info_t node) { return query(PMIX_SERVER_URI, INFOS(node, flag(PMIX_QUERY_REFRESH_CACHE)))->data.string; }

static void start(char **args) {
    struct stat dir;
    pmix_proc_t *far = peer(me.rank < 2 ? 2 : 0);
    CHECK(!stat(get(&me, PMIX_PROCDIR)->data.string, &dir) && S_ISDIR(dir.st_mode));
    CHECK(get(all, PMIX_AVAIL_PHYS_MEMORY)->data.uint64 == (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    CHECK(get(&me, PMIX_GLOBAL_RANK)->data.rank == me.rank + get(all, PMIX_NPROC_OFFSET)->data.rank);
    CHECK(get(far, PMIX_REINCARNATION)->data.uint32 == 0 && !strcmp(get(far, PMIX_PSET_NAMES)->data.string, "sea"));
    CHECK(strstr(get(all, PMIX_MAPBY)->data.string, "BY") && *get(all, PMIX_RANKBY)->data.string);
    CHECK(!strcmp(get(all, PMIX_BINDTO)->data.string, "CORE:OVERLOAD-ALLOWED"));
    CHECK(!get(all, PMIX_HOSTNAME_KEEP_FQDN)->data.flag);
    CHECK(strstr(get(all, PMIX_LOCAL_TOPO)->data.string, "<topology"));
    CHECK(strstr(get(far, PMIX_LOCALITY_STRING)->data.string, "CR"));
    CHECK(strstr(PMIx_Get_version(), "PMIx 4.") || !strcmp(get(all, "pmix.alloc.mkind")->data.string, "system,mpi"));

    OK(PMIx_Put(PMIX_GLOBAL, "uri", &(pmix_value_t){.type = PMIX_STRING, .data.string = getenv("PMIX_SERVER_URI41")}));
    OK(PMIx_Put(PMIX_GLOBAL, "node", get(&me, PMIX_NODEID)));
    OK(PMIx_Commit());
    CHECK(!strcmp(uri_of(text(PMIX_HOSTNAME, get(far, PMIX_HOSTNAME)->data.string)), get(far, "uri")->data.string));
    CHECK(!strcmp(uri_of(number(PMIX_NODEID, get(far, "node")->data.uint32)), get(far, "uri")->data.string));

    listen_for(PMIX_PROCESS_SET_DEFINE);
    struct event *e = next_event(PMIX_PROCESS_SET_DEFINE);
    CHECK(!strcmp(ranks(detail(e, PMIX_PSET_MEMBERS)), ranks(get(all, PMIX_PSET_MEMBERS))));
    SAY("%u with %s on %s; %s is %s", me.rank, ranks(get(all, PMIX_LOCAL_PROCS)), get(all, PMIX_HOSTNAME_ALIASES)->data.string,
        detail(e, PMIX_PSET_NAME)->data.string, ranks(detail(e, PMIX_PSET_MEMBERS)));
    fence();
}

/* Only what it is told of its parent keeps this from spawning without end. */
static void offspring(char **args) {
    pmix_value_t *parent;
    pmix_nspace_t child;
    if (PMIx_Get(&me, PMIX_PARENT_ID, NULL, 0, &parent) == PMIX_SUCCESS) {
        CHECK(!strcmp(parent->data.proc->nspace, args[0]) && get(&me, PMIX_SPAWNED)->data.flag);
        SAY("child of %u", parent->data.proc->rank);
    } else if (me.rank == 1) {
        pmix_app_t again = app(1, (char *[]){self, "offspring", me.nspace, NULL});
        OK(PMIx_Spawn(NULL, 0, &again, 1, child));
        listen_for(PMIX_EVENT_JOB_END);
        CHECK(!strcmp(detail(next_event(PMIX_EVENT_JOB_END), PMIX_EVENT_AFFECTED_PROC)->data.proc->nspace, child));
    }
}

/* Ranks 2 to 4 end badly, one by one. Rank 0 has registered for each cause, and rank 1 for one code. */
static void deaths(char **args) {
    pmix_status_t causes[] = {PMIX_ERR_EXIT_NONZERO_TERM, PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_TERM_WO_SYNC};
    if (me.rank >= 2) {
        pmix_pdata_t turn = {0};
        sprintf(turn.key, "turn %u", me.rank);
        OK(PMIx_Lookup(&turn, 1, INFOS(flag(PMIX_WAIT))));
        if (me.rank == 3) raise(SIGKILL);
        _exit(me.rank == 2 ? 7 : 0);
    }
    for (int i = me.rank ? 2 : 0; i < 3; i++) listen_for(causes[i]);
    for (int i = 0; i < 3; i++) {
        char turn[16];
        sprintf(turn, "turn %d", i + 2);
        if (me.rank == 0) OK(PMIx_Publish(INFOS(text(turn, ""))));
        struct event *e = next_event(causes[me.rank ? 2 : i]);
        SAY("%u lost %u with %d", me.rank, detail(e, PMIX_EVENT_AFFECTED_PROC)->data.proc->rank, detail(e, PMIX_EXIT_CODE)->data.integer);
    }
}

static pmix_info_t ids(const char *key, uint32_t id) {
    return info(key, &(pmix_data_array_t){PMIX_UINT32, 2, (uint32_t[]){54321, id}}, PMIX_DATA_ARRAY);
}

static pmix_info_t permissions(pmix_info_t list) {
    return info(PMIX_ACCESS_PERMISSIONS, &(pmix_data_array_t){PMIX_INFO, 1, &list}, PMIX_DATA_ARRAY);
}

static void access_lists(char **args) {
    if (me.rank == 0) {
        OK(PMIx_Publish(INFOS(text("our user", ""), permissions(ids(PMIX_ACCESS_USERIDS, geteuid())))));
        OK(PMIx_Publish(INFOS(text("our group", ""), ids(PMIX_ACCESS_GRPIDS, getegid()))));
        OK(PMIx_Publish(INFOS(text("their user", ""), permissions(ids(PMIX_ACCESS_USERIDS, geteuid() + 1)))));
        OK(PMIx_Publish(INFOS(text("their group", ""), ids(PMIX_ACCESS_USERIDS, geteuid()), ids(PMIX_ACCESS_GRPIDS, getegid() + 1))));
        EXPECT(PMIX_ERR_BAD_PARAM, PMIx_Publish(INFOS(text("unclear", ""), text(PMIX_ACCESS_USERIDS, "root"))));
    }
    OK(PMIx_Lookup(&(pmix_pdata_t){.key = "our user"}, 1, INFOS(flag(PMIX_WAIT))));
    OK(PMIx_Lookup(&(pmix_pdata_t){.key = "our group"}, 1, INFOS(flag(PMIX_WAIT))));
    EXPECT(PMIX_ERR_NO_PERMISSIONS, PMIx_Lookup(&(pmix_pdata_t){.key = "their user"}, 1, INFOS(flag(PMIX_WAIT))));
    EXPECT(PMIX_ERR_NO_PERMISSIONS, PMIx_Lookup(&(pmix_pdata_t){.key = "their group"}, 1, INFOS(flag(PMIX_WAIT))));
    fence();
}

static pmix_status_t monitor(pmix_info_t what, pmix_status_t code, pmix_info_t *directives, size_t n) {
    pmix_info_t *results;
    size_t nresults;
    return PMIx_Process_monitor(&what, code, directives, n, &results, &nresults);
}

/* Rank 0 is watched by its heartbeats and rank 1 by a file, and rank 2 hears of both. A
 * silence raises one event, so a second shows that the sign of life between was seen. */
static void quiet(char **args) {
    pmix_status_t alerts[] = {PMIX_MONITOR_HEARTBEAT_ALERT, PMIX_MONITOR_FILE_ALERT};
    pmix_info_t id = text(PMIX_MONITOR_ID, "pulse");
    if (me.rank == 2) {
        for (int i = 0; i < 2; i++) {
            listen_for(alerts[i]);
            for (int k = 0; k < 2; k++) SAY("%u went quiet", next_event(alerts[i])->source.rank);
        }
    } else {
        listen_for(alerts[me.rank]);
        EXPECT(PMIX_ERR_BAD_PARAM, monitor(flag(PMIX_MONITOR_HEARTBEAT), alerts[0], &id, 1));
        if (me.rank == 0) OK(monitor(flag(PMIX_MONITOR_HEARTBEAT), alerts[0], INFOS(id, number(PMIX_MONITOR_HEARTBEAT_TIME, 1))));
        else OK(monitor(text(PMIX_MONITOR_FILE, "log"), alerts[1], INFOS(id, flag(PMIX_MONITOR_FILE_SIZE), number(PMIX_MONITOR_FILE_CHECK_TIME, 1))));
        CHECK(!strcmp(detail(next_event(alerts[me.rank]), PMIX_MONITOR_ID)->data.string, "pulse"));
        if (me.rank == 0) PMIx_Heartbeat();
        else CHECK(!system("echo alive >log"));
        next_event(alerts[me.rank]);
        OK(monitor(text(PMIX_MONITOR_CANCEL, "pulse"), PMIX_SUCCESS, NULL, 0));
        EXPECT(PMIX_ERR_NOT_FOUND, monitor(text(PMIX_MONITOR_CANCEL, "pulse"), PMIX_SUCCESS, NULL, 0));
    }
    fence();
}

/* The pmix_device_t of libpmix 6, which is type 70. */
struct device {
    char *uuid, *osname;
    uint64_t type;
};

static void devices(char **args) {
    pmix_value_t *v = get(&me, PMIX_DEVICE_ID);
    CHECK(v->type == PMIX_DATA_ARRAY);
    pmix_data_array_t *a = v->data.darray;
    CHECK(a->type == (strstr(PMIx_Get_version(), "PMIx 6.") ? 70 : PMIX_STRING));
    for (size_t i = 0; i < a->size; i++)
        SAY("%u has %s", me.rank, a->type == PMIX_STRING ? ((char **)a->array)[i] : ((struct device *)a->array)[i].uuid);
}

int main(int argc, char **argv) {
    self = argv[0];
    OK(PMIx_Init(&me, NULL, 0));
    all = peer(PMIX_RANK_WILDCARD);
    run((struct mode[]){{"start", start}, {"offspring", offspring}, {"deaths", deaths}, {"access", access_lists},
                        {"quiet", quiet}, {"devices", devices}, {NULL}},
        argv);
    OK(PMIx_Finalize(NULL, 0));
    return 0;
}
