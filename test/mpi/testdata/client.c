/* A rank that uses libpmix directly. It checks what it can, and prints the rest. */
#include "check.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

static char *self;
static pmix_proc_t *all;
static uint32_t size;

static pmix_value_t *get(const pmix_proc_t *p, const char *key) {
    pmix_value_t *v;
    expect(__LINE__, key, PMIX_SUCCESS, PMIx_Get(p, key, NULL, 0, &v));
    return v;
}

static pmix_proc_t *peer(pmix_rank_t rank) { return proc(me.nspace, rank); }

static void put(pmix_scope_t scope, const char *key, uint32_t n) {
    OK(PMIx_Put(scope, key, &(pmix_value_t){.type = PMIX_UINT32, .data.uint32 = n}));
}

static void fence(void) { OK(PMIx_Fence(all, 1, NULL, 0)); }

static void store(void) {
    pmix_value_t *v;
    put(PMIX_GLOBAL, "early", me.rank);
    OK(PMIx_Commit());
    for (uint32_t r = 0; r < size; r++) CHECK(get(peer(r), "early")->data.uint32 == r); /* with no fence */

    put(PMIX_LOCAL, "near", me.rank);
    put(PMIX_REMOTE, "far", me.rank);
    OK(PMIx_Commit());
    OK(PMIx_Fence(all, 1, INFOS(flag(PMIX_COLLECT_DATA))));
    for (uint32_t r = 0; r < size; r++) {
        if (r == me.rank) continue;
        bool near = !strcmp(get(peer(r), PMIX_HOSTNAME)->data.string, get(&me, PMIX_HOSTNAME)->data.string);
        CHECK(get(peer(r), near ? "near" : "far")->data.uint32 == r);
        CHECK(PMIx_Get(peer(r), near ? "far" : "near", INFOS(flag(PMIX_IMMEDIATE)), &v) != PMIX_SUCCESS);
    }
    fence();

    put(PMIX_GLOBAL, "early", me.rank + 100);
    OK(PMIx_Commit());
    fence();
    uint32_t next = (me.rank + 1) % size;
    OK(PMIx_Get(peer(next), "early", INFOS(flag(PMIX_GET_REFRESH_CACHE)), &v));
    CHECK(v->data.uint32 == next + 100);

    if (me.rank == 0 || me.rank == size - 1) OK(PMIx_Fence((pmix_proc_t[]){*peer(size - 1), *peer(0)}, 2, NULL, 0));
}

static void names(void) {
    pmix_pdata_t found = {.key = "name"};
    pmix_persistence_t once = PMIX_PERSIST_FIRST_READ;
    EXPECT(PMIX_ERR_NOT_FOUND, PMIx_Lookup(&found, 1, NULL, 0));
    fence();
    if (me.rank == 0) {
        OK(PMIx_Publish(INFOS(text("name", "value"))));
        EXPECT(PMIX_ERR_DUPLICATE_KEY, PMIx_Publish(INFOS(text("name", "other"))));
        OK(PMIx_Publish(INFOS(text("once", "only"), info(PMIX_PERSISTENCE, &once, PMIX_PERSIST))));
    }
    OK(PMIx_Lookup(&found, 1, INFOS(flag(PMIX_WAIT))));
    CHECK(!strcmp(found.value.data.string, "value") && found.proc.rank == 0);
    fence();
    if (me.rank == 0) OK(PMIx_Unpublish((char *[]){"name", NULL}, NULL, 0));
    if (me.rank == size - 1) OK(PMIx_Lookup(&(pmix_pdata_t){.key = "once"}, 1, NULL, 0));
    fence();
    EXPECT(PMIX_ERR_NOT_FOUND, PMIx_Lookup(&(pmix_pdata_t){.key = "name"}, 1, NULL, 0));
    EXPECT(PMIX_ERR_NOT_FOUND, PMIx_Lookup(&(pmix_pdata_t){.key = "once"}, 1, NULL, 0));
}

static void groups(void) {
    pmix_info_t *results;
    size_t n;
    pmix_value_t *v;
    pmix_info_t mine = info("pmix.grp.lclid", &(size_t){me.rank + 50}, PMIX_SIZE);
    pmix_info_t about = info("pmix.grp.info", &(pmix_data_array_t){PMIX_INFO, 1, &mine}, PMIX_DATA_ARRAY);
    OK(PMIx_Group_construct("team", all, 1, INFOS(flag(PMIX_GROUP_ASSIGN_CONTEXT_ID), about), &results, &n));
    size_t id = find(results, n, PMIX_GROUP_CONTEXT_ID)->data.size;
    if (!strstr(PMIx_Get_version(), "PMIx 4.")) { /* which has no qualified values */
        pmix_info_t within = info(PMIX_GROUP_CONTEXT_ID, &id, PMIX_SIZE);
        within.flags |= 8; /* PMIX_INFO_QUALIFIER */
        for (uint32_t r = 0; r < size; r++) {
            OK(PMIx_Get(peer(r), mine.key, &within, 1, &v));
            CHECK(v->data.size == r + 50);
        }
    }
    put(PMIX_GLOBAL, "id", id);
    OK(PMIx_Commit());
    OK(PMIx_Fence(proc("team", PMIX_RANK_WILDCARD), 1, INFOS(flag(PMIX_COLLECT_DATA))));
    CHECK(id != 0 && get(peer((me.rank + 1) % size), "id")->data.uint32 == id);
    CHECK(!strcmp(query(PMIX_QUERY_GROUP_NAMES, NULL, 0)->data.string, "team"));
    OK(PMIx_Group_destruct("team", NULL, 0));
}

static void notices(void) {
    const pmix_status_t code = PMIX_EXTERNAL_ERR_BASE - 1;
    static pmix_info_t words;
    words = text(PMIX_EVENT_TEXT_MESSAGE, "hello");
    if (me.rank == 0) OK(PMIx_Notify_event(code, &me, PMIX_RANGE_NAMESPACE, &words, 1, ignore, NULL));
    fence();
    if (me.rank == 0) return;
    int id = listen_for(code); /* late, so that it must have been kept */
    struct event *e = next_event(code);
    CHECK(e->source.rank == 0 && !strcmp(detail(e, PMIX_EVENT_TEXT_MESSAGE)->data.string, "hello"));
    OK(PMIx_Deregister_event_handler(id, NULL, NULL));
}

static void meet(const char *other) {
    pmix_proc_t both[] = {*all, *proc(other, PMIX_RANK_WILDCARD)};
    put(PMIX_GLOBAL, "size", size);
    OK(PMIx_Commit());
    OK(PMIx_Connect(both, 2, NULL, 0));
    uint32_t n = get(&both[1], PMIX_JOB_SIZE)->data.uint32;
    for (uint32_t r = 0; r < n; r++) CHECK(get(proc(other, r), "size")->data.uint32 == n);
    OK(PMIx_Disconnect(both, 2, NULL, 0));
}

static void child(char **args) {
    CHECK(get(all, PMIX_SPAWNED)->data.flag);
    meet(get(all, PMIX_PARENT_ID)->data.proc->nspace);
    SAY("child %u", me.rank);
}

static void family(void) {
    pmix_nspace_t children;
    pmix_pdata_t found = {.key = "children"};
    if (me.rank == 0) {
        pmix_app_t bad = app(1, (char *[]){"/no/such/program", NULL}), good = app(2, (char *[]){self, "child", NULL});
        CHECK(PMIx_Spawn(NULL, 0, &bad, 1, children) != PMIX_SUCCESS);
        OK(PMIx_Spawn(INFOS(text(PMIX_MAPBY, "node:oversubscribe")), &good, 1, children));
        OK(PMIx_Publish(INFOS(text("children", children))));
    }
    OK(PMIx_Lookup(&found, 1, INFOS(flag(PMIX_WAIT))));
    meet(found.value.data.string);
}

static void ready(pmix_status_t status, pmix_info_t infos[], size_t n, void *data, pmix_release_cbfunc_t release, void *rdata) {
    on_event(0, status, &me, NULL, 0, NULL, 0, NULL, NULL);
}

/* Sends each command that a rank can, and says where the rank is. */
static void tour(char **args) {
    char *nodes;
    pmix_proc_t *peers;
    pmix_info_t *results;
    size_t npeers, nresults;
    static pmix_info_t request;
    char *host = get(&me, PMIX_HOSTNAME)->data.string;

    store();
    names();
    groups();
    notices();
    CHECK(strstr(query(PMIX_QUERY_NAMESPACES, NULL, 0)->data.string, me.nspace));
    CHECK(query(PMIX_QUERY_PROC_TABLE, INFOS(text(PMIX_NSPACE, me.nspace)))->data.darray->size == size);
    OK(PMIx_Resolve_nodes(me.nspace, &nodes));
    OK(PMIx_Resolve_peers(host, me.nspace, &peers, &npeers));
    request = text(PMIX_REGISTER_CLEANUP, args[0]);
    OK(PMIx_Job_control_nb(NULL, 0, &request, 1, ready, NULL));
    next_event(PMIX_SUCCESS);
    EXPECT(PMIX_ERR_NOT_SUPPORTED, PMIx_Process_monitor(&request, PMIX_SUCCESS, NULL, 0, &results, &nresults));
    if (me.rank == 0) OK(PMIx_Log(INFOS(text(PMIX_LOG_STDERR, "logged by rank 0")), NULL, 0));
    family();
    SAY("%u of %u on %s: local %u of %zu; %s", me.rank, size, host, get(&me, PMIX_LOCAL_RANK)->data.uint16, npeers, nodes);
}

/* Each of these waits for something that never comes. */
static void timeouts(char **args) {
    pmix_value_t *v;
    pmix_info_t second = info(PMIX_TIMEOUT, &(int){1}, PMIX_INT);
    if (me.rank == 0) EXPECT(PMIX_ERR_TIMEOUT, PMIx_Fence((pmix_proc_t[]){*peer(0), *peer(size - 1)}, 2, &second, 1));
    if (me.rank == 1) EXPECT(PMIX_ERR_TIMEOUT, PMIx_Get(peer(size - 1), "never", &second, 1, &v));
    if (me.rank == 2) EXPECT(PMIX_ERR_TIMEOUT, PMIx_Lookup(&(pmix_pdata_t){.key = "never"}, 1, INFOS(flag(PMIX_WAIT), second)));
    fence();
}

static void just_fence(char **args) {
    fence();
    SAY("%u passed", me.rank);
}

static void aborts(char **args) {
    if (me.rank == size - 1) {
        signal(SIGTERM, SIG_IGN); /* so that an answer would have its time to come */
        PMIx_Abort(7, "on purpose", NULL, 0);
        SAY("%u returned", me.rank);
    }
    for (;;) pause();
}

static void survive(char **args) {
    if (me.rank == size - 1) raise(SIGKILL);
    EXPECT(PMIX_ERR_PARTIAL_SUCCESS, PMIx_Fence(all, 1, NULL, 0));
    listen_for(PMIX_ERR_PROC_TERM_WO_SYNC);
    SAY("%u lost %u", me.rank, detail(next_event(PMIX_ERR_PROC_TERM_WO_SYNC), PMIX_EVENT_AFFECTED_PROC)->data.proc->rank);
}

static void restart(char **args) {
    uint32_t life = get(&me, PMIX_REINCARNATION)->data.uint32;
    if (me.rank == size - 1 && life < 2) raise(SIGKILL);
    fence();
    SAY("%u in life %u", me.rank, life);
}

static void show_devices(const char *when, uint32_t rank, pmix_info_t *infos, size_t n) {
    pmix_value_t *distances, *endpoints;
    char line[4096];
    OK(PMIx_Get(peer(rank), PMIX_DEVICE_DISTANCES, infos, n, &distances));
    OK(PMIx_Get(peer(rank), PMIX_FABRIC_ENDPT, infos, n, &endpoints));
    int end = sprintf(line, "%s %u sees %u:", when, me.rank, rank);
    for (size_t i = 0; i < distances->data.darray->size; i++) {
        pmix_device_distance_t *d = (pmix_device_distance_t *)distances->data.darray->array + i;
        CHECK(d->mindist > 0 && d->mindist <= d->maxdist);
        for (size_t k = 0; k < endpoints->data.darray->size; k++) {
            pmix_endpoint_t *e = (pmix_endpoint_t *)endpoints->data.darray->array + k;
            if (!strcmp(e->uuid, d->uuid)) end += sprintf(line + end, " %s=%.*s", d->osname, (int)e->endpt.size, e->endpt.bytes);
        }
    }
    SAY("%s", line);
}

/* Every rank lists every rank's devices, and again once the last one's have changed. */
static void devices(char **args) {
    listen_for(PMIX_FABRIC_UPDATED);
    for (uint32_t r = 0; r < size; r++) show_devices("before", r, NULL, 0);
    if (me.rank == size - 1) {
        struct event *e = next_event(PMIX_FABRIC_UPDATED);
        SAY("event %s %s", detail(e, PMIX_FABRIC_DEVICE_NAME)->data.string,
            detail(e, PMIX_FABRIC_DEVICE_STATE)->data.linkstate == PMIX_LINK_UP ? "up" : "down");
    }
    fence();
    show_devices("after", size - 1, INFOS(flag(PMIX_GET_REFRESH_CACHE)));
    fence();
}

static unsigned long long received(void) {
    for (int fd = 3; fd < 256; fd++) {
        struct tcp_info tcp;
        if (!getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp})) return tcp.tcpi_bytes_received;
    }
    return 0;
}

/* Says how many bytes the start cost, and how many a get of the last rank's data. */
static void measure(char **args) {
    unsigned long long start = received();
    CHECK(get(peer(size - 1), "card")->data.uint32 == size - 1);
    SAY("%u %llu %llu %s", size, start, received() - start, get(peer(size - 1), PMIX_HOSTNAME)->data.string);
}

static void psets(char **args) {
    pmix_data_array_t *members = query(PMIX_QUERY_PSET_MEMBERSHIP, INFOS(text(PMIX_PSET_NAME, "ocean")))->data.darray;
    CHECK(query(PMIX_QUERY_NUM_PSETS, NULL, 0)->data.size == 2);
    SAY("%u in %s of %s; ocean has %zu from %u", me.rank, get(&me, PMIX_PSET_NAME)->data.string,
        query(PMIX_QUERY_PSET_NAMES, NULL, 0)->data.string, members->size, ((pmix_proc_t *)members->array)->rank);
}

/* A rank may reserve nodes, but only for its own job. */
static void reserve(char **args) {
    pmix_info_t *results, one = info(PMIX_ALLOC_NUM_NODES, &(uint64_t){1}, PMIX_UINT64);
    size_t n;
    EXPECT(PMIX_ERR_NO_PERMISSIONS, PMIx_Allocation_request(PMIX_ALLOC_NEW, INFOS(one, text("pmix.alloc.tgt", args[0])), &results, &n));
    OK(PMIx_Allocation_request(PMIX_ALLOC_NEW, &one, 1, &results, &n));
    SAY("reserved %s", find(results, n, PMIX_ALLOC_NODE_LIST)->data.string);
}

/* Logs 256 MiB, and says how far it has come in a file. */
static void chatter(char **args) {
    static char line[1 << 16];
    memset(line, 'x', sizeof line - 2);
    FILE *progress = fopen(args[0], "w");
    for (int i = 0; i < 4096; i++) {
        OK(PMIx_Log(INFOS(text(PMIX_LOG_STDOUT, line)), NULL, 0));
        fputc('.', progress);
        fflush(progress);
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "version")) return puts(PMIx_Get_version()) < 0;
    self = argv[0];
    OK(PMIx_Init(&me, NULL, 0));
    all = peer(PMIX_RANK_WILDCARD);
    size = get(all, PMIX_JOB_SIZE)->data.uint32;
    run((struct mode[]){{"tour", tour}, {"child", child}, {"timeouts", timeouts}, {"fence", just_fence}, {"abort", aborts},
                        {"survive", survive}, {"restart", restart}, {"devices", devices}, {"measure", measure},
                        {"psets", psets}, {"reserve", reserve}, {"chatter", chatter}, {NULL}},
        argv);
    OK(PMIx_Finalize(NULL, 0));
    return 0;
}
