/* Monitors resource usage. The keys are spelled out, since only libpmix 6 has names for them. */
#include "check.h"
#include <time.h>

#define UPDATE (-114)
#define HELD 64 /* megabytes, by rank 1 */

static pmix_info_t *results;
static size_t count;

static pmix_info_t array(const char *key, void *items, size_t n, pmix_data_type_t type) {
    return info(key, &(pmix_data_array_t){.type = type, .size = n, .array = items}, PMIX_DATA_ARRAY);
}

static pmix_info_t all_of(const char *kind) { return array(kind, NULL, 0, PMIX_INFO); }

static pthread_barrier_t answered;

static void on_answer(pmix_status_t status, pmix_info_t *infos, size_t n, void *data, pmix_release_cbfunc_t release, void *held) {
    *(pmix_status_t *)data = status;
    results = calloc(n + 1, sizeof *results);
    for (count = 0; count < n; count++) PMIx_Info_xfer(&results[count], &infos[count]);
    pthread_barrier_wait(&answered);
}

/* Before libpmix 6, the call that blocks drops the results. */
static pmix_status_t monitor(pmix_info_t what, pmix_info_t *directives, size_t n) {
    pmix_status_t status;
    OK(PMIx_Process_monitor_nb(&what, UPDATE, directives, n, on_answer, &status));
    pthread_barrier_wait(&answered);
    return status;
}

static pmix_value_t *lookup(pmix_info_t *record, const char *key) {
    return find(record->value.data.darray->array, record->value.data.darray->size, key);
}

static pmix_value_t *figure(pmix_info_t *record, const char *key, pmix_data_type_t type) {
    pmix_value_t *v = lookup(record, key);
    CHECK(v && v->type == type);
    return v;
}

static void ranks(void) {
    OK(monitor(all_of("pmix.monitor.presuse"), NULL, 0));
    CHECK(count == 3 && figure(results, "pmix.ppid", PMIX_PID)->data.pid == getpid());
    for (size_t i = 0; i < count; i++) {
        struct timeval cpu = figure(&results[i], "pmix.proc.time", PMIX_TIMEVAL)->data.tv;
        float rss = figure(&results[i], "pmix.proc.rss", PMIX_FLOAT)->data.fval;
        CHECK(!strcmp(results[i].key, "pmix.proc.res") && figure(&results[i], "pmix.proc.samptime", PMIX_TIME)->data.time > 0);
        CHECK(i != 1 || cpu.tv_sec + cpu.tv_usec / 1e6 >= 0.08);
        SAY("%u on %s is %s", figure(&results[i], "pmix.procid", PMIX_PROC)->data.proc->rank,
            figure(&results[i], "pmix.hname", PMIX_STRING)->data.string, rss < HELD ? "light" : rss < 2 * HELD ? "heavy" : "huge");
    }
    OK(monitor(all_of("pmix.monitor.presuse"), INFOS(flag("pmix.monitor.local"))));
    CHECK(count == 1);
    EXPECT(PMIX_ERR_NOT_FOUND, monitor(all_of("pmix.monitor.presuse"), INFOS(array("pmix.monitor.tgtproc", proc("none", 0), 1, PMIX_PROC))));
}

static void updates(void) {
    listen_for(UPDATE);
    pmix_info_t memory = array("pmix.monitor.presuse", INFOS(flag("pmix.proc.rss")), PMIX_INFO);
    pmix_info_t id = text(PMIX_MONITOR_ID, "mine"), rate = info("pmix.monitor.resrate", &(uint32_t){1}, PMIX_UINT32);
    OK(monitor(memory, INFOS(id, rate, array("pmix.monitor.tgtproc", proc(me.nspace, 1), 1, PMIX_PROC))));
    CHECK(count == 1 && !lookup(results, "pmix.proc.time"));
    CHECK(monitor(memory, INFOS(id, rate)) != PMIX_SUCCESS);
    struct event *e = next_event(UPDATE);
    CHECK(figure(e->infos, "pmix.proc.rss", PMIX_FLOAT)->data.fval >= HELD && !strcmp(detail(e, PMIX_MONITOR_ID)->data.string, "mine"));
    OK(monitor(text(PMIX_MONITOR_CANCEL, "mine"), NULL, 0));
    EXPECT(PMIX_ERR_NOT_FOUND, monitor(text(PMIX_MONITOR_CANCEL, "mine"), NULL, 0));
}

static void nodes(void) {
    pmix_info_t other = array("pmix.monitor.tgtnode", (char *[]){"b"}, 1, PMIX_STRING);
    pmix_status_t status = monitor(all_of("pmix.monitor.ndresuse"), &other, 1);
    if (status != PMIX_ERR_TIMEOUT) { /* A node has only half a second to answer. */
        OK(status);
        CHECK(count == 1 && !strcmp(figure(results, "pmix.hname", PMIX_STRING)->data.string, "b"));
        CHECK(figure(results, "pmix.node.mtot", PMIX_FLOAT)->data.fval >= figure(results, "pmix.node.mfree", PMIX_FLOAT)->data.fval + HELD);
    }
    OK(monitor(all_of("pmix.monitor.netresuse"), INFOS(array("pmix.monitor.tgtnets", (char *[]){"lo"}, 1, PMIX_STRING))));
    CHECK(count == 1 && figure(results, "pmix.net.sntb", PMIX_UINT64)->data.uint64 > figure(results, "pmix.net.sntp", PMIX_UINT64)->data.uint64);
    EXPECT(PMIX_ERR_NOT_SUPPORTED, monitor(all_of("pmix.monitor.dkresuse"), &other, 1));
    OK(monitor(all_of("pmix.monitor.dkresuse"), NULL, 0));
    size_t disks = 0;
    FILE *table = fopen("/proc/diskstats", "r");
    for (char name[64]; fscanf(table, "%*d %*d %63s %*[^\n]", name) == 1; disks++)
        CHECK(disks < count && !strcmp(figure(&results[disks], "pmix.disk.id", PMIX_STRING)->data.string, name));
    CHECK(disks == count);
}

int main(void) {
    OK(PMIx_Init(&me, NULL, 0));
    pthread_barrier_init(&answered, NULL, 2);
    if (me.rank == 1) {
        volatile char *held = malloc(HELD << 20);
        for (size_t i = 0; i < HELD << 20; i += 4096) held[i] = 1;
        while (clock() < CLOCKS_PER_SEC / 10) continue;
    }
    OK(PMIx_Fence(NULL, 0, NULL, 0));
    if (me.rank == 0) {
        ranks();
        updates();
        nodes();
    }
    OK(PMIx_Fence(NULL, 0, NULL, 0));
    OK(PMIx_Finalize(NULL, 0));
    return 0;
}
