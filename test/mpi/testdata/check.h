/* What client.c and tool.c share. */
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t me;

#define SAY(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))
#define CHECK(condition) ((condition) ? (void)0 : die(__LINE__, #condition, ""))
#define EXPECT(want, call) expect(__LINE__, #call, want, call)
#define OK(call) expect(__LINE__, #call, PMIX_SUCCESS, call)

static void die(int line, const char *what, const char *why) {
    fprintf(stderr, "rank %u, line %d: %s: %s\n", me.rank, line, what, why);
    _exit(1);
}

static void expect(int line, const char *what, pmix_status_t want, pmix_status_t got) {
    if (got != want && !(want == PMIX_SUCCESS && got == PMIX_OPERATION_SUCCEEDED)) die(line, what, PMIx_Error_string(got));
}

/* These two are short-lived programs, and free nothing. */
static pmix_info_t info(const char *key, const void *value, pmix_data_type_t type) {
    pmix_info_t i;
    memset(&i, 0, sizeof i);
    PMIx_Info_load(&i, key, value, type);
    return i;
}

static pmix_info_t flag(const char *key) { return info(key, &(bool){true}, PMIX_BOOL); }
static pmix_info_t text(const char *key, const char *value) { return info(key, value, PMIX_STRING); }

/* A list of infos and its length, as two arguments. */
#define INFOS(...) (pmix_info_t[]){__VA_ARGS__}, sizeof((pmix_info_t[]){__VA_ARGS__}) / sizeof(pmix_info_t)

static pmix_proc_t *proc(const char *job, pmix_rank_t rank) {
    pmix_proc_t *p = calloc(1, sizeof *p);
    PMIX_LOAD_PROCID(p, job, rank);
    return p;
}

static pmix_value_t *find(pmix_info_t *infos, size_t n, const char *key) {
    for (size_t i = 0; i < n; i++)
        if (!strcmp(infos[i].key, key)) return &infos[i].value;
    return NULL;
}

static pmix_value_t *query(char *key, pmix_info_t *qualifiers, size_t n) {
    pmix_query_t q = {.keys = (char *[]){key, NULL}, .qualifiers = qualifiers, .nqual = n};
    pmix_info_t *results;
    OK(PMIx_Query_info(&q, 1, &results, &n));
    CHECK(find(results, n, key));
    return find(results, n, key);
}

static pmix_app_t app(int procs, char **argv) { return (pmix_app_t){.cmd = argv[0], .argv = argv, .maxprocs = procs}; }

static void ignore(pmix_status_t status, void *data) {}

/* Events queue up until the main thread takes them. */
static struct event {
    pmix_status_t code;
    pmix_proc_t source;
    pmix_info_t infos[16];
    size_t n;
} events[256];
static int raised, taken;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void on_event(size_t id, pmix_status_t code, const pmix_proc_t *source, pmix_info_t infos[], size_t n,
                     pmix_info_t results[], size_t nresults, pmix_event_notification_cbfunc_fn_t done, void *data) {
    pthread_mutex_lock(&lock);
    struct event *e = &events[raised++];
    e->code = code;
    e->source = *source;
    for (size_t i = 0; i < n && e->n < 16; i++)
        if (infos[i].value.type != PMIX_POINTER) PMIx_Info_xfer(&e->infos[e->n++], &infos[i]);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    if (done) done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
}

static int listen_for(pmix_status_t code) {
    int id = PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL, NULL);
    CHECK(id >= 0);
    return id;
}

static struct event *next_event(pmix_status_t code) {
    pthread_mutex_lock(&lock);
    while (taken == raised) pthread_cond_wait(&changed, &lock);
    struct event *e = &events[taken++];
    pthread_mutex_unlock(&lock);
    EXPECT(code, e->code);
    return e;
}

static pmix_value_t *detail(struct event *e, const char *key) {
    CHECK(find(e->infos, e->n, key));
    return find(e->infos, e->n, key);
}

/* Runs the function that the first argument names. */
struct mode {
    const char *name;
    void (*run)(char **args);
};

static void run(const struct mode *modes, char **argv) {
    while (modes->name && strcmp(modes->name, argv[1])) modes++;
    CHECK(modes->name);
    modes->run(argv + 2);
}
