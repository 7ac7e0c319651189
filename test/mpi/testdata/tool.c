/* A tool that finds a DVM by its rendezvous files, and uses it through libpmix. */
#include "check.h"

#include <pmix_tool.h>
#include <signal.h>

#define TIMEOUT_WARNING (-194) /* newer than these libraries' headers */

static char output[4096];

static void on_output(size_t id, pmix_iof_channel_t channel, pmix_proc_t *source, pmix_byte_object_t *data,
                      pmix_info_t infos[], size_t n) {
    pthread_mutex_lock(&lock);
    strncat(output, data->bytes, data->size);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void await_output(const char *want) {
    pthread_mutex_lock(&lock);
    while (!strstr(output, want)) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

static void finished(pmix_status_t status, void *data) { on_event(0, status, &me, NULL, 0, NULL, 0, NULL, NULL); }

static void registered(pmix_status_t status, size_t id, void *data) {
    *(size_t *)data = id;
    finished(status, NULL);
}

static struct event *about(pmix_status_t code, const char *job) {
    struct event *e = next_event(code);
    CHECK(!strcmp(detail(e, PMIX_EVENT_AFFECTED_PROC)->data.proc->nspace, job));
    return e;
}

static int await_end(const char *job) { return detail(about(PMIX_EVENT_JOB_END, job), PMIX_EXIT_CODE)->data.integer; }

static void listen_to_jobs(void) {
    listen_for(PMIX_LAUNCH_COMPLETE);
    listen_for(PMIX_ERR_JOB_FAILED_TO_LAUNCH);
    listen_for(PMIX_EVENT_JOB_END);
}

/* Spawns a job on every node, looks at it, talks to it, and kills it. */
static void tour(char **args) {
    pmix_nspace_t job;
    pmix_info_t *results;
    size_t n, pull;
    pmix_app_t a = app(2, (char *[]){"sh", "-c", "echo rank $PMIX_RANK $WORD; read line && echo got $line; exec sleep 600", NULL});
    a.env = (char *[]){"WORD=up", NULL};

    listen_to_jobs();
    OK(PMIx_Spawn(INFOS(text(PMIX_MAPBY, "node"), info(PMIX_FWD_STDOUT, &(bool){false}, PMIX_BOOL)), &a, 1, job));
    about(PMIX_LAUNCH_COMPLETE, job);
    CHECK(!strcmp(query(PMIX_QUERY_NAMESPACES, NULL, 0)->data.string, job));
    pmix_data_array_t *table = query(PMIX_QUERY_PROC_TABLE, INFOS(text(PMIX_NSPACE, job)))->data.darray;
    for (pmix_proc_info_t *p = table->array; p < (pmix_proc_info_t *)table->array + table->size; p++) {
        CHECK(kill(p->pid, 0) == 0); /* the test's hosts share their pids */
        SAY("rank %u on %s", p->proc.rank, p->hostname);
    }

    OK(PMIx_IOF_pull(proc(job, PMIX_RANK_WILDCARD), 1, NULL, 0, PMIX_FWD_STDOUT_CHANNEL, on_output, registered, &pull));
    next_event(PMIX_SUCCESS);
    await_output("rank 0 up\n");
    await_output("rank 1 up\n");
    /* libpmix 6.1 tells the callback of a failure whatever the server says. */
    OK(PMIx_IOF_push(proc(job, 0), 1, &(pmix_byte_object_t){strdup("input\n"), 6}, NULL, 0, ignore, NULL));
    await_output("got input\n");
    OK(PMIx_IOF_deregister(pull, NULL, 0, finished, NULL));
    next_event(PMIX_SUCCESS);

    OK(PMIx_Job_control(proc(job, 1), 1, INFOS(info(PMIX_JOB_CTRL_SIGNAL, &(int){SIGUSR1}, PMIX_INT)), &results, &n));
    SAY("ended with %d", await_end(job));
}

static pmix_info_t nodes(uint64_t n) { return info(PMIX_ALLOC_NUM_NODES, &n, PMIX_UINT64); }

/* Reserves a node, and runs in it a job that starts and one that cannot. */
static void reserve(char **args) {
    pmix_nspace_t job;
    pmix_info_t *results;
    size_t n;
    pmix_app_t good = app(1, (char *[]){"sh", "-c", "echo running on $PMIX_HOSTNAME", NULL});
    pmix_app_t bad = app(1, (char *[]){"/no/such/program", NULL});

    listen_to_jobs();
    CHECK(PMIx_Allocation_request(PMIX_ALLOC_NEW, INFOS(nodes(99)), &results, &n) != PMIX_SUCCESS);
    OK(PMIx_Allocation_request(PMIX_ALLOC_NEW, INFOS(text(PMIX_ALLOC_NODE_LIST, args[0])), &results, &n));
    char *id = find(results, n, PMIX_ALLOC_ID)->data.string;

    OK(PMIx_Spawn(INFOS(text("pmix.spwn.tgt", id)), &good, 1, job));
    about(PMIX_LAUNCH_COMPLETE, job);
    CHECK(await_end(job) == 0);
    CHECK(PMIx_Spawn(INFOS(text("pmix.spwn.tgt", id)), &bad, 1, job) != PMIX_SUCCESS);
    next_event(PMIX_ERR_JOB_FAILED_TO_LAUNCH);
    SAY("failed with %d", detail(next_event(PMIX_EVENT_JOB_END), PMIX_EXIT_CODE)->data.integer);

    OK(PMIx_Allocation_request(PMIX_ALLOC_EXTEND, INFOS(text(PMIX_ALLOC_ID, id), nodes(1)), &results, &n));
    CHECK(strchr(find(results, n, PMIX_ALLOC_NODE_LIST)->data.string, ','));
    OK(PMIx_Allocation_request(PMIX_ALLOC_RELEASE, INFOS(text(PMIX_ALLOC_ID, id)), &results, &n));
    CHECK(PMIx_Spawn(INFOS(text("pmix.spwn.tgt", id)), &good, 1, job) != PMIX_SUCCESS);

    listen_for(TIMEOUT_WARNING);
    OK(PMIx_Allocation_request(PMIX_ALLOC_NEW,
                               INFOS(nodes(1), text(PMIX_ALLOC_REQ_ID, "brief"), text(PMIX_ALLOC_TIME, "10:00"),
                                     info("pmix.alloc.wtmo", &(uint32_t){599}, PMIX_UINT32)),
                               &results, &n));
    SAY("warned of %s", detail(next_event(TIMEOUT_WARNING), PMIX_ALLOC_REQ_ID)->data.string);
}

/* Holds a job in its init, as a debugger does, and lets it go. */
static void debug(char **args) {
    pmix_nspace_t job;
    pmix_app_t a = app(2, args);
    listen_for(PMIX_READY_FOR_DEBUG);
    listen_for(PMIX_EVENT_JOB_END);
    OK(PMIx_Spawn(INFOS(text(PMIX_MAPBY, "node"), flag(PMIX_DEBUG_STOP_IN_INIT)), &a, 1, job));
    about(PMIX_READY_FOR_DEBUG, job);
    SAY("held");
    static pmix_info_t whom[2];
    whom[0] = info(PMIX_EVENT_CUSTOM_RANGE, proc(job, PMIX_RANK_WILDCARD), PMIX_PROC);
    whom[1] = flag(PMIX_EVENT_NON_DEFAULT);
    OK(PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &me, PMIX_RANGE_CUSTOM, whom, 2, NULL, NULL));
    CHECK(await_end(job) == 0);
}

static void list(char **args) { SAY("%s", query(PMIX_QUERY_NAMESPACES, NULL, 0)->data.string); }

int main(int argc, char **argv) {
    OK(PMIx_tool_init(&me, NULL, 0));
    run((struct mode[]){{"tour", tour}, {"reserve", reserve}, {"debug", debug}, {"list", list}, {NULL}}, argv);
    OK(PMIx_tool_finalize());
    return 0;
}
