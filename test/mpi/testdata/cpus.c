/* Prints the CPUs that PMIx gives for each rank of the job, or "none". */
#include "check.h"

int main(void) {
    pmix_value_t *v;
    OK(PMIx_Init(&me, NULL, 0));
    pmix_proc_t *all = proc(me.nspace, PMIX_RANK_WILDCARD);
    OK(PMIx_Get(all, PMIX_JOB_SIZE, NULL, 0, &v));
    uint32_t size = v->data.uint32;
    printf("%u:", me.rank);
    for (uint32_t r = 0; r < size; r++) {
        bool found = PMIx_Get(proc(me.nspace, r), PMIX_CPUSET, NULL, 0, &v) == PMIX_SUCCESS;
        printf(" %s", found ? v->data.string : "none");
    }
    printf("\n");
    OK(PMIx_Fence(all, 1, NULL, 0));
    OK(PMIx_Finalize(NULL, 0));
    return 0;
}
