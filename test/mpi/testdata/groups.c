/* Ranks that form groups and connect, and lose members meanwhile. */
#include "check.h"

#include <signal.h>

/* Newer than the headers that the test builds with. */
#define BOOTSTRAP "pmix.grp.btstrp"
#define FINAL_ORDER "pmix.grp.finord"

static pmix_proc_t *all;
static uint32_t size, last;
static int major;
static pmix_info_t *results;
static size_t nresults;

static pmix_proc_t *peer(pmix_rank_t rank) { return proc(me.nspace, rank); }
static pmix_proc_t *whole(const char *group) { return proc(group, PMIX_RANK_WILDCARD); }
static void fence(void) { OK(PMIx_Fence(all, 1, NULL, 0)); }

/* The ranks that a string of digits names. */
static pmix_data_array_t *ranks(const char *digits) {
    pmix_data_array_t *a = calloc(1, sizeof *a);
    *a = (pmix_data_array_t){PMIX_PROC, strlen(digits), calloc(strlen(digits), sizeof(pmix_proc_t))};
    for (size_t i = 0; i < a->size; i++) ((pmix_proc_t *)a->array)[i] = *peer(digits[i] - '0');
    return a;
}

static pmix_info_t list(const char *key, const char *digits) { return info(key, ranks(digits), PMIX_DATA_ARRAY); }

static char *digits(pmix_value_t *v) {
    char *s = calloc(v->data.darray->size + 1, 1);
    for (size_t i = 0; i < v->data.darray->size; i++) s[i] = '0' + ((pmix_proc_t *)v->data.darray->array)[i].rank;
    return s;
}

static pmix_status_t construct(const char *group, const char *who, pmix_info_t *infos, size_t n) {
    return PMIx_Group_construct(group, *who ? ranks(who)->array : NULL, strlen(who), infos, n, &results, &nresults);
}

static char *members(const char *group) {
    return digits(query(PMIX_QUERY_GROUP_MEMBERSHIP, INFOS(text(PMIX_GROUP_ID, group), flag(PMIX_QUERY_REFRESH_CACHE))));
}

/* Checks the server's answer, and a construct's result. Libpmix 4 has none, and 5 sorts it. */
static void formed(const char *group, const char *want) {
    CHECK(!strcmp(members(group), want));
    CHECK(major < 6 || !strcmp(digits(find(results, nresults, PMIX_GROUP_MEMBERSHIP)), want));
}

static void agree_on(size_t id, const char *group, uint32_t other) {
    pmix_value_t *v;
    CHECK(id != 0);
    OK(PMIx_Put(PMIX_GLOBAL, group, &(pmix_value_t){.type = PMIX_SIZE, .data.size = id}));
    OK(PMIx_Commit());
    OK(PMIx_Fence(whole(group), 1, NULL, 0));
    OK(PMIx_Get(peer(other), group, NULL, 0, &v));
    CHECK(v->data.size == id);
}

static void await_name(const char *key) {
    pmix_pdata_t name = {0};
    strcpy(name.key, key);
    OK(PMIx_Lookup(&name, 1, INFOS(flag(PMIX_WAIT))));
}

/* Two jobs have a "team" at once, and the second uses its own after the first has ended its. */
static void namesake(char **args) {
    bool first = !strcmp(args[0], "first");
    if (!first) await_name("first formed");
    OK(PMIx_Group_construct("team", all, 1, NULL, 0, &results, &nresults));
    if (me.rank == 0) OK(PMIx_Publish(INFOS(text(first ? "first formed" : "second formed", ""))));
    await_name(first ? "second formed" : "first ended");
    OK(PMIx_Fence(whole("team"), 1, NULL, 0));
    OK(PMIx_Group_destruct("team", NULL, 0));
    fence();
    if (first && me.rank == 0) OK(PMIx_Publish(INFOS(text("first ended", ""))));
}

/* So do two halves of one job, each with a rank on both nodes. */
static void halves(void) {
    const char *half = me.rank % 2 ? "13" : "02";
    OK(construct("half", half, NULL, 0));
    fence();
    formed("half", half);
    OK(PMIx_Fence(whole("half"), 1, NULL, 0));
    OK(PMIx_Group_destruct("half", NULL, 0));
}

static void order(void) {
    OK(construct("plain", me.rank % 2 ? "3210" : "1032", NULL, 0));
    formed("plain", "0123");
    pmix_info_t wish = list(FINAL_ORDER, "2031");
    OK(construct("ordered", "0123", &wish, me.rank == 3));
    formed("ordered", "2031");
    if (major < 6 && me.rank % 2 == 0) OK(PMIx_Fence((pmix_proc_t[]){*proc("ordered", 0), *proc("ordered", 1)}, 2, NULL, 0));
    EXPECT(PMIX_ERR_BAD_PARAM, construct("disputed", "0123", INFOS(list(FINAL_ORDER, me.rank == 3 ? "3210" : "0123"))));
}

/* A whole node's members go, and then wait in a fence that has the group's first members. */
static void leave(void) {
    listen_for(PMIX_GROUP_LEFT);
    OK(construct("club", "0123", NULL, 0));
    if (me.rank >= 2 && (major == 5 || major == 6)) { /* whose PMIx_Group_leave crashes on any answer; this is what 7's does */
        static pmix_info_t news[3];
        news[0] = list(PMIX_EVENT_CUSTOM_RANGE, "01");
        news[1] = info(PMIX_EVENT_AFFECTED_PROC, &me, PMIX_PROC);
        news[2] = text(PMIX_GROUP_ID, "club");
        OK(PMIx_Notify_event(PMIX_GROUP_LEFT, &me, PMIX_RANGE_CUSTOM, news, 3, ignore, NULL));
    } else if (me.rank >= 2) {
        OK(PMIx_Group_leave("club", NULL, 0));
        EXPECT(PMIX_ERR_NOT_FOUND, PMIx_Group_leave("club", NULL, 0));
    } else {
        if (major < 6) OK(PMIx_Fence(whole("club"), 1, NULL, 0)); /* 6 lists the members that it began with */
        uint32_t gone = 0;
        for (int i = 0; i < 2; i++) gone += detail(next_event(PMIX_GROUP_LEFT), PMIX_EVENT_AFFECTED_PROC)->data.proc->rank;
        CHECK(gone == 2 + 3 && !strcmp(members("club"), "01"));
        OK(PMIx_Group_destruct("club", NULL, 0));
    }
    OK(PMIx_Fence(ranks("0123")->array, 4, NULL, 0));
}

static void tour(char **args) {
    halves();
    order();
    leave();
}

/* Ranks 0 and 2 each add the next, as two that know each other or as the leaders of a bootstrap. */
static void grow(char **args) {
    pmix_info_t leaders = info(BOOTSTRAP, &(size_t){2}, PMIX_SIZE), add = list(PMIX_GROUP_ADD_MEMBERS, me.rank ? "3" : "1");
    size_t id;
    if (me.rank % 2 && major < 6) { /* which cannot call without a list of the members */
        listen_for(PMIX_GROUP_CONSTRUCT_COMPLETE);
        struct event *e = next_event(PMIX_GROUP_CONSTRUCT_COMPLETE);
        CHECK(!strcmp(digits(detail(e, PMIX_GROUP_MEMBERSHIP)), "0123"));
        id = detail(e, PMIX_GROUP_CONTEXT_ID)->data.size;
    } else {
        if (me.rank % 2) OK(construct("grown", "", NULL, 0));
        else if (!strcmp(args[0], "add")) OK(construct("grown", "02", INFOS(add, flag(PMIX_GROUP_ASSIGN_CONTEXT_ID))));
        else OK(construct("grown", me.rank ? "2" : "0", INFOS(add, flag(PMIX_GROUP_ASSIGN_CONTEXT_ID), leaders)));
        id = find(results, nresults, PMIX_GROUP_CONTEXT_ID)->data.size;
        formed("grown", "0123");
    }
    agree_on(id, "grown", last - me.rank);
    if (major != 5) OK(PMIx_Group_destruct("grown", NULL, 0)); /* 5 forgets a group that it has only heard of */
}

static void lonely(char **args) {
    EXPECT(PMIX_ERR_TIMEOUT, construct("pair", "0", INFOS(info(BOOTSTRAP, &(size_t){2}, PMIX_SIZE), info(PMIX_TIMEOUT, &(int){1}, PMIX_INT))));
    OK(construct("pair", "0", INFOS(info(BOOTSTRAP, &(size_t){1}, PMIX_SIZE))));
}

static void invite(char **args) {
    size_t id;
    if (me.rank == last) {
        if (major < 6) { /* whose invitation has no results */
            OK(PMIx_Job_control(NULL, 0, INFOS(flag(PMIX_GROUP_ASSIGN_CONTEXT_ID), text(PMIX_GROUP_ID, "party")), &results, &nresults));
            id = find(results, nresults, PMIX_GROUP_CONTEXT_ID)->data.size;
        }
        OK(PMIx_Group_invite("party", ranks("0123")->array, 4, INFOS(flag(PMIX_GROUP_ASSIGN_CONTEXT_ID)), &results, &nresults));
        if (major >= 6) id = find(results, nresults, PMIX_GROUP_CONTEXT_ID)->data.size;
    } else {
        listen_for(PMIX_GROUP_INVITED);
        listen_for(PMIX_GROUP_CONSTRUCT_COMPLETE);
        OK(PMIx_Group_join_nb("party", &next_event(PMIX_GROUP_INVITED)->source, PMIX_GROUP_ACCEPT, NULL, 0, NULL, NULL));
        id = detail(next_event(PMIX_GROUP_CONSTRUCT_COMPLETE), PMIX_GROUP_CONTEXT_ID)->data.size;
    }
    agree_on(id, "party", last - me.rank);
    if (major != 5) OK(PMIx_Group_destruct("party", NULL, 0));
}

static void hear_of_loss(const char *group) {
    struct event *e = next_event(PMIX_GROUP_MEMBER_FAILED);
    CHECK(detail(e, PMIX_EVENT_AFFECTED_PROC)->data.proc->rank == last && !strcmp(detail(e, PMIX_GROUP_ID)->data.string, group));
}

/* The last rank dies as a member of two groups, and before it joins two more. */
static void loss(char **args) {
    listen_for(PMIX_GROUP_MEMBER_FAILED);
    OK(construct("watched", "0123", INFOS(flag(PMIX_GROUP_NOTIFY_TERMINATION))));
    OK(construct("unwatched", "0123", NULL, 0));
    fence();
    if (me.rank == last) raise(SIGKILL);
    EXPECT(PMIX_GROUP_CONSTRUCT_ABORT, construct("strict", "0123", NULL, 0));
    hear_of_loss("watched");
    EXPECT(PMIX_ERR_PARTIAL_SUCCESS, PMIx_Connect(all, 1, NULL, 0));
    EXPECT(PMIX_ERR_PARTIAL_SUCCESS, PMIx_Disconnect(all, 1, NULL, 0));
    OK(PMIx_Group_destruct("watched", NULL, 0));
    EXPECT(PMIX_ERR_PARTIAL_SUCCESS, PMIx_Group_destruct("unwatched", NULL, 0));
    OK(PMIx_Group_construct("tolerant", all, 1, INFOS(flag(PMIX_GROUP_FT_COLLECTIVE)), &results, &nresults));
    formed("tolerant", "012");
    hear_of_loss("tolerant");
    OK(PMIx_Fence(whole("tolerant"), 1, NULL, 0));
    OK(PMIx_Group_destruct("tolerant", NULL, 0));
}

int main(int argc, char **argv) {
    pmix_value_t *v;
    OK(PMIx_Init(&me, NULL, 0));
    major = atoi(strstr(PMIx_Get_version(), "PMIx ") + 5);
    all = peer(PMIX_RANK_WILDCARD);
    OK(PMIx_Get(all, PMIX_JOB_SIZE, NULL, 0, &v));
    size = v->data.uint32;
    last = size - 1;
    run((struct mode[]){{"namesake", namesake}, {"tour", tour}, {"grow", grow}, {"lonely", lonely}, {"invite", invite},
                        {"loss", loss}, {NULL}},
        argv);
    SAY("%u passed", me.rank);
    OK(PMIx_Finalize(NULL, 0));
    return 0;
}
