/* A debugger in each of the PMIx Standard's three ways, its daemon, and a program to debug. */
#include "check.h"

#include <fcntl.h>
#include <pmix_tool.h>
#include <signal.h>

static char *self;

static char *hold_key(const char *where) {
    return !strcmp(where, "exec") ? PMIX_DEBUG_STOP_ON_EXEC : !strcmp(where, "app") ? PMIX_DEBUG_STOP_IN_APP : PMIX_DEBUG_STOP_IN_INIT;
}

static pmix_status_t try_release(pmix_proc_t *whom) {
    pmix_info_t *infos = calloc(2, sizeof *infos);
    infos[0] = info(PMIX_EVENT_CUSTOM_RANGE, whom, PMIX_PROC);
    infos[1] = flag(PMIX_EVENT_NON_DEFAULT);
    return PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &me, PMIX_RANGE_CUSTOM, infos, 2, ignore, NULL);
}

static void release(pmix_proc_t *whom) { OK(try_release(whom)); }

static void listen_about(pmix_status_t code, pmix_proc_t *subject) {
    CHECK(PMIx_Register_event_handler(&code, 1, INFOS(info(PMIX_EVENT_AFFECTED_PROC, subject, PMIX_PROC)), on_event, NULL, NULL) >= 0);
}

/* It returns the event's source, which a library keeps only if its handler was there first. */
static char *await_end(void) {
    struct event *e = next_event(PMIX_EVENT_JOB_END);
    CHECK(detail(e, PMIX_EXIT_CODE)->data.integer == 0);
    return e->source.nspace;
}

/* It fails if it gets going before a daemon has left its mark. With "wait" it is not held, and waits for that. */
static void program(char **args) {
    pmix_value_t *v;
    OK(PMIx_Init(&me, NULL, 0));
    if (PMIx_Get(proc(me.nspace, PMIX_RANK_WILDCARD), PMIX_DEBUG_STOP_IN_APP, INFOS(flag(PMIX_OPTIONAL)), &v) == PMIX_SUCCESS) {
        listen_for(PMIX_DEBUGGER_RELEASE);
        static pmix_info_t quiet;
        quiet = flag(PMIX_EVENT_NON_DEFAULT);
        OK(PMIx_Notify_event(PMIX_READY_FOR_DEBUG, &me, PMIX_RANGE_RM, &quiet, 1, ignore, NULL));
        next_event(PMIX_DEBUGGER_RELEASE);
    }
    while (args[0] && access("marked", F_OK)) usleep(10000);
    CHECK(!access("marked", F_OK));
    SAY("rank %u ran", me.rank);
    OK(PMIx_Finalize(NULL, 0));
}

/* Its argument says where the ranks are held. Without a target, they are in its own job. */
static void daemon_(char **args) {
    pmix_value_t *v;
    OK(PMIx_tool_init(&me, NULL, 0));
    bool apart = PMIx_Get(proc(me.nspace, PMIX_RANK_WILDCARD), PMIX_DEBUG_TARGET, INFOS(flag(PMIX_OPTIONAL)), &v) == PMIX_SUCCESS;
    char *target = apart ? v->data.proc->nspace : me.nspace;
    if (apart) listen_for(PMIX_EVENT_JOB_END);
    pmix_data_array_t *table = query(PMIX_QUERY_LOCAL_PROC_TABLE, INFOS(text(PMIX_NSPACE, target)))->data.darray;
    SAY("daemon on %s sees %zu", getenv("PMIX_HOSTNAME"), table->size);

    /* No rank may go before every daemon has looked. */
    char name[32];
    snprintf(name, sizeof name, "looked.%u", me.rank);
    close(creat(name, 0600));
    for (int rank = 0; apart && rank < atoi(getenv("PMI_SIZE")); rank++)
        for (snprintf(name, sizeof name, "looked.%d", rank); access(name, F_OK);) usleep(10000);
    close(creat("marked", 0600));
    for (pmix_proc_info_t *p = table->array; p < (pmix_proc_info_t *)table->array + table->size; p++)
        if (!strcmp(args[0], "exec"))
            kill(p->pid, SIGCONT);
        else if (p->pid != getpid())
            release(&p->proc);
    CHECK(!apart || !strcmp(await_end(), target));
    SAY("daemon done");
    OK(PMIx_tool_finalize());
}

/* per is "node" or "rank", for one daemon each. */
static void start_daemons(char *target, char *where, char *per, pmix_nspace_t job) {
    pmix_app_t a = app(0, (char *[]){self, "daemon", where, NULL});
    a.cwd = getcwd(NULL, 0);
    char *key = strcmp(per, "node") ? PMIX_DEBUG_DAEMONS_PER_PROC : PMIX_DEBUG_DAEMONS_PER_NODE;
    OK(PMIx_Spawn(INFOS(flag(PMIX_DEBUGGER_DAEMONS), info(PMIX_DEBUG_TARGET, proc(target, PMIX_RANK_WILDCARD), PMIX_PROC),
                        info(key, &(uint16_t){1}, PMIX_UINT16), flag(PMIX_FWD_STDOUT), flag(PMIX_FWD_STDERR)),
                  &a, 1, job));
}

static void direct(char **args) {
    pmix_nspace_t job, daemons;
    pmix_proc_t *servers;
    size_t n;
    OK(PMIx_tool_init(&me, NULL, 0));
    CHECK(strstr(query(PMIX_QUERY_DEBUG_SUPPORT, NULL, 0)->data.string, hold_key(args[0])));
    OK(PMIx_tool_get_servers(&servers, &n));
    pmix_app_t a = app(3, (char *[]){self, "program", NULL});
    a.cwd = getcwd(NULL, 0);
    OK(PMIx_Spawn(INFOS(flag(hold_key(args[0]))), &a, 1, job));
    listen_about(PMIX_READY_FOR_DEBUG, strcmp(args[1], "node") ? proc(job, PMIX_RANK_WILDCARD) : servers);
    CHECK(!strcmp(detail(next_event(PMIX_READY_FOR_DEBUG), PMIX_NSPACE)->data.string, job));
    listen_about(PMIX_EVENT_JOB_END, proc(job, PMIX_RANK_WILDCARD));
    start_daemons(job, args[0], args[1], daemons);
    await_end();
    listen_about(PMIX_EVENT_JOB_END, proc(daemons, PMIX_RANK_WILDCARD));
    await_end();
    OK(PMIx_tool_finalize());
}

static void cospawn(char **args) {
    pmix_nspace_t job;
    OK(PMIx_tool_init(&me, NULL, 0));
    CHECK(strstr(query(PMIX_QUERY_SPAWN_SUPPORT, NULL, 0)->data.string, PMIX_COSPAWN_APP));
    pmix_app_t apps[] = {app(3, (char *[]){self, "program", NULL}), app(2, (char *[]){self, "daemon", "init", NULL})};
    apps[0].cwd = apps[1].cwd = getcwd(NULL, 0);
    apps[0].info = (pmix_info_t[]){flag(PMIX_DEBUG_STOP_IN_INIT)};
    apps[1].info = (pmix_info_t[]){flag(PMIX_DEBUGGER_DAEMONS)};
    apps[0].ninfo = apps[1].ninfo = 1;
    listen_for(PMIX_EVENT_JOB_END);
    OK(PMIx_Spawn(NULL, 0, apps, 2, job));
    await_end();
    OK(PMIx_tool_finalize());
}

/* Its arguments are where to hold the ranks, or "leave" or "doomed", and the launcher's command. */
static void indirect(char **args) {
    pmix_nspace_t launcher, daemons;
    pmix_value_t *uri;
    char variable[512];
    OK(PMIx_tool_init(&me, INFOS(flag(PMIX_TOOL_DO_NOT_CONNECT), flag(PMIX_LAUNCHER), flag(PMIX_IOF_LOCAL_OUTPUT))));
    OK(PMIx_Get(&me, PMIX_MYSERVER_URI, NULL, 0, &uri));
    snprintf(variable, sizeof variable, "%s=%s", PMIX_LAUNCHER_RNDZ_URI, uri->data.string);
    pmix_app_t a = {.cmd = strdup(args[1]), .argv = calloc(32, sizeof(char *)), .maxprocs = 1}; /* libpmix 4 frees parts of it. */
    for (int i = 0; args[i + 1]; i++) a.argv[i] = strdup(args[i + 1]);
    a.cwd = getcwd(NULL, 0);
    a.env = calloc(2, sizeof *a.env);
    a.env[0] = strdup(variable);
    pmix_data_array_t directives = {PMIX_INFO, 1, (pmix_info_t[]){flag(hold_key(args[0]))}};
    OK(PMIx_Spawn(INFOS(info(PMIX_LAUNCH_DIRECTIVES, &directives, PMIX_DATA_ARRAY)), &a, 1, launcher));
    OK(PMIx_tool_set_server(proc(launcher, 0), INFOS(flag(PMIX_WAIT_FOR_CONNECTION), info(PMIX_TIMEOUT, &(int){30}, PMIX_INT))));
    listen_for(PMIX_READY_FOR_DEBUG);
    if (!strcmp(args[0], "doomed")) {
        listen_for(PMIX_ERR_LOST_CONNECTION);
        /* The library sends this twice, as to a client and to a server, and the launcher may have left on the first. */
        pmix_status_t sent = try_release(proc(launcher, 0));
        if (sent != PMIX_ERR_UNREACH) OK(sent);
        next_event(PMIX_ERR_LOST_CONNECTION);
        OK(PMIx_tool_finalize());
        return;
    }
    CHECK(!*query(PMIX_QUERY_NAMESPACES, NULL, 0)->data.string); /* Nothing runs before the release. */
    release(proc(launcher, 0));
    char *job = detail(next_event(PMIX_READY_FOR_DEBUG), PMIX_NSPACE)->data.string;
    if (!strcmp(args[0], "leave")) _exit(0);

    listen_for(PMIX_EVENT_JOB_END);
    start_daemons(job, args[0], "node", daemons);
    /* The library also raises the end of the launcher itself, which may come before the loss of its connection. */
    for (int ends = 0; ends < 3; ends++) {
        struct event *e = next_event(PMIX_EVENT_JOB_END);
        if (!strcmp(e->source.nspace, job)) SAY("job ended with %d", detail(e, PMIX_EXIT_CODE)->data.integer);
    }
    PMIx_tool_finalize(); /* Its server may have gone. */
}

/* Its arguments are the launcher's pid, and where the ranks are held, or "nowhere". */
static void attach(char **args) {
    pmix_nspace_t daemons;
    OK(PMIx_tool_init(&me, INFOS(info(PMIX_SERVER_PIDINFO, &(pid_t){atoi(args[0])}, PMIX_PID))));
    if (strcmp(args[1], "nowhere")) {
        listen_for(PMIX_READY_FOR_DEBUG);
        next_event(PMIX_READY_FOR_DEBUG);
    }
    char *job = query(PMIX_QUERY_NAMESPACES, NULL, 0)->data.string;
    listen_about(PMIX_EVENT_JOB_END, proc(job, PMIX_RANK_WILDCARD));
    start_daemons(job, args[1], "node", daemons);
    await_end();
    listen_about(PMIX_EVENT_JOB_END, proc(daemons, PMIX_RANK_WILDCARD));
    await_end();
    SAY("attached to the end");
    PMIx_tool_finalize(); /* Its server may have gone. */
}

/* Says when a launcher's job is held, and leaves it so. */
static void await_hold(char **args) {
    OK(PMIx_tool_init(&me, INFOS(info(PMIX_SERVER_PIDINFO, &(pid_t){atoi(args[0])}, PMIX_PID))));
    listen_for(PMIX_READY_FOR_DEBUG);
    SAY("%s", detail(next_event(PMIX_READY_FOR_DEBUG), PMIX_NSPACE)->data.string);
    OK(PMIx_tool_finalize());
}

int main(int argc, char **argv) {
    self = argv[0];
    run((struct mode[]){{"program", program}, {"daemon", daemon_}, {"direct", direct}, {"cospawn", cospawn},
                        {"indirect", indirect}, {"attach", attach}, {"held", await_hold}, {NULL}}, argv);
    return 0;
}
