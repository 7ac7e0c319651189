/* A tool that changes a DVM's nodes and asks about them. Keys newer than libpmix 4.2's headers are spelled out. */
#include "check.h"

#include <pmix_tool.h>
#include <signal.h>

/* libpmix 6 serves it; 5 refuses it by itself, and 4 lacks it. */
extern pmix_status_t PMIx_Session_control(uint32_t, const pmix_info_t[], size_t, pmix_info_cbfunc_t, void *) __attribute__((weak));

static pmix_info_t *results;
static size_t count;

/* Reserves nodes, and keeps them until it is killed. */
static void hold(char **args) {
    OK(PMIx_Allocation_request(PMIX_ALLOC_NEW, INFOS(text(PMIX_ALLOC_NODE_LIST, args[0])), &results, &count));
    SAY("holding %s", find(results, count, PMIX_ALLOC_ID)->data.string);
    pause();
}

static void release(char **args) {
    EXPECT(PMIX_ERR_BAD_PARAM, PMIx_Allocation_request(PMIX_ALLOC_RELEASE, INFOS(text(PMIX_ALLOC_NODE_LIST, "")), &results, &count));
    OK(PMIx_Allocation_request(PMIX_ALLOC_RELEASE, INFOS(text(PMIX_ALLOC_NODE_LIST, args[0]), text(PMIX_ALLOC_REQ_ID, "mine")),
                               &results, &count));
}

static void list_nodes(pmix_value_t *v) {
    for (size_t i = 0; i < v->data.darray->size; i++) {
        pmix_data_array_t *node = ((pmix_info_t *)v->data.darray->array)[i].value.data.darray;
        printf(" %s:%u", find(node->array, node->size, PMIX_HOSTNAME)->data.string,
               find(node->array, node->size, "pmix.num.slots")->data.uint32);
    }
    SAY("%s", "");
}

static void describe(char **args) {
    printf("%u slots on", query("pmix.num.slots", NULL, 0)->data.uint32);
    list_nodes(query("pmix.query.allc", NULL, 0));
    pmix_data_array_t *ids = query("pmix.query.alloc.ids", NULL, 0)->data.darray;
    for (size_t i = 0; i < ids->size; i++) {
        pmix_info_t id = text(PMIX_ALLOC_ID, ((pmix_info_t *)ids->array)[i].value.data.string);
        pmix_data_array_t *properties = query("pmix.query.alloc.prop", &id, 1)->data.darray;
        CHECK(find(properties->array, properties->size, "pmix.alloc.releasable")->data.flag);
        CHECK(strstr(query(PMIX_QUERY_ALLOC_STATUS, &id, 1)->data.string, "granted"));
        printf("%s has", id.value.data.string);
        list_nodes(query("pmix.query.allc", &id, 1));
    }
}

/* Runs a program beside a job's ranks, in slots of its own. */
static void colocate(char **args) {
    pmix_nspace_t job;
    pmix_app_t a = app(0, args + 1);
    pmix_data_array_t whom = {PMIX_PROC, 1, proc(args[0], 1)};
    CHECK(query(PMIX_JOB_SIZE, INFOS(text(PMIX_NSPACE, args[0])))->data.uint32 == 2);
    listen_for(PMIX_EVENT_JOB_END);
    OK(PMIx_Spawn(INFOS(info("pmix.colproc", &whom, PMIX_DATA_ARRAY), info("pmix.colnum.proc", &(uint16_t){1}, PMIX_UINT16)), &a, 1, job));
    next_event(PMIX_EVENT_JOB_END);
}

static void answered(pmix_status_t status, pmix_info_t *infos, size_t n, void *data, pmix_release_cbfunc_t done, void *own) {
    on_event(0, status, &me, infos, n, NULL, 0, NULL, NULL);
    if (done) done(own);
}

/* Its arguments are a session, an operation, and its hosts and perhaps a command, or its signal. */
static void session(char **args) {
    pmix_info_t infos[4] = {flag(args[1]), text("pmix.ssnctrl.id", "mine")};
    size_t n = 2;
    if (!strcmp(args[1], "pmix.ssn.sig"))
        infos[0] = info(args[1], &(int){atoi(args[2])}, PMIX_INT);
    else if (args[2])
        infos[n++] = text(PMIX_ALLOC_NODE_LIST, args[2]);
    if (n == 3 && args[3]) infos[n++] = info("pmix.ssn.app", &(pmix_data_array_t){PMIX_APP, 1, (pmix_app_t[]){app(1, args + 3)}}, PMIX_DATA_ARRAY);
    OK(PMIx_Session_control(atoi(args[0]), infos, n, answered, NULL));
    CHECK(!strcmp(detail(next_event(PMIX_SUCCESS), "pmix.ssnctrl.id")->data.string, "mine"));
}

int main(int argc, char **argv) {
    OK(PMIx_tool_init(&me, NULL, 0));
    run((struct mode[]){{"hold", hold}, {"release", release}, {"describe", describe}, {"colocate", colocate}, {"session", session}, {NULL}}, argv);
    OK(PMIx_tool_finalize());
    return 0;
}
