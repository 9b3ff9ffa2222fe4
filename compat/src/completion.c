/* Start, wait, test and free, for partitioned requests mixed with ordinary ones.
 *
 * MPI sees a copy of the array, with MPI_REQUEST_NULL for each partitioned request. Its answer is then
 * amended. Waits poll with pst_test, which several threads may do at once, and which keeps MPI's own
 * traffic moving, reports stalls and yields the core. */
#define _POSIX_C_SOURCE 200809L
#include "compat.h"

int pst_compat_start(pst_compat_request *request, const char *call) {
    if (request->state != COMPAT_INACTIVE)
        return pst_compat_scope_raise(request->scope, MPI_ERR_REQUEST, call, "the request is active");
    pst_status status = pst_start(request->channel);
    if (status == PST_OK) request->state = COMPAT_ACTIVE;
    if (status == PST_OK && request->tally) status = pst_compat_tally_restart(request);
    if (status == PST_OK) return MPI_SUCCESS;
    int code = pst_compat_class(status, MPI_ERR_REQUEST);
    return pst_compat_scope_raise(request->scope, code, call, pst_last_error());
}

bool pst_compat_poll(pst_compat_request *request) {
    int done;
    if (request->state != COMPAT_ACTIVE) return false;
    pst_status status = pst_test(request->channel, &done);
    /* MPI's waits have no time limit. */
    if (status == PST_ERROR_TIMEOUT || (status == PST_OK && !done)) return true;
    request->state = COMPAT_COMPLETE;
    request->error = pst_compat_class(status, MPI_ERR_REQUEST);
    if (status != PST_OK && !request->why) request->why = strdup(pst_last_error());
    return false;
}

static void describe(const pst_compat_request *request, MPI_Status *status) {
    if (status == MPI_STATUS_IGNORE) return;
    bool has_data = !request->sends && request->peer != MPI_PROC_NULL;
    status->MPI_SOURCE = request->peer;
    status->MPI_TAG = request->peer == MPI_PROC_NULL ? MPI_ANY_TAG : request->tag;
    PMPI_Status_set_elements_x(status, MPI_BYTE, has_data && !request->error ? request->bytes : 0);
    PMPI_Status_set_cancelled(status, 0);
}

static int raise_failure(pst_compat_request *request, int code, const char *call) {
    return pst_compat_scope_raise(request->scope, code, call, request->why ? request->why : "failed");
}

/* Reports one complete request. Unless the call only `peeks`, it becomes inactive. */
static int report(pst_compat_request *request, bool peeks, MPI_Status *status, const char *call) {
    describe(request, status);
    if (!peeks) request->state = COMPAT_INACTIVE;
    return request->error ? raise_failure(request, request->error, call) : MPI_SUCCESS;
}

/* NULL for an ordinary or inactive request. */
static pst_compat_request *find_started(MPI_Request handle) {
    pst_compat_request *request = pst_compat_find(handle);
    return request && request->state != COMPAT_INACTIVE ? request : NULL;
}

static bool is_mixed(int count, const MPI_Request handles[]) {
    if (!handles || atomic_load_explicit(&pst_compat_request_count, memory_order_relaxed) == 0)
        return false;
    for (int at = 0; at < count; at++)
        if (pst_compat_look_up(handles[at])) return true;
    return false;
}

static bool any_started(int count, const MPI_Request handles[]) {
    for (int at = 0; at < count; at++)
        if (find_started(handles[at])) return true;
    return false;
}

/* An array as MPI may see it, followed by a second copy that tells what MPI has changed. */
typedef struct masked {
    MPI_Request *handles, few[64];
} masked;

static int mask(masked *copy, int count, const MPI_Request handles[], const char *call) {
    size_t size = 2 * (size_t)count * sizeof(MPI_Request);
    copy->handles = size <= sizeof copy->few ? copy->few : malloc(size);
    if (!copy->handles) return pst_compat_raise_anywhere(MPI_ERR_NO_MEM, call, "out of memory");
    for (int at = 0; at < count; at++)
        copy->handles[at] = pst_compat_look_up(handles[at]) ? MPI_REQUEST_NULL : handles[at];
    memcpy(copy->handles + count, copy->handles, size / 2);
    return MPI_SUCCESS;
}

static void unmask(masked *copy, int count, MPI_Request handles[]) {
    for (int at = 0; at < count; at++)
        if (copy->handles[at] != copy->handles[count + at]) handles[at] = copy->handles[at];
    if (copy->handles != copy->few) free(copy->handles);
}

/* Polls every partitioned request, and says whether all are complete. */
static bool poll_all(int count, const MPI_Request handles[]) {
    bool all = true;
    for (int at = 0; at < count; at++) {
        pst_compat_request *request = find_started(handles[at]);
        if (request && pst_compat_poll(request)) all = false;
    }
    return all;
}

/* Reports the complete requests of an array, after MPI returned `code` for the ordinary ones. With
 * `indices` they are appended to the `*reported` that MPI listed. Without, each has its own place. */
static int report_many(int code, int count, const MPI_Request handles[], bool peeks, int *reported,
                       int indices[], MPI_Status statuses[], const char *call) {
    pst_compat_request *failed = NULL;
    bool has_statuses = statuses != MPI_STATUSES_IGNORE;
    if (code != MPI_SUCCESS && code != MPI_ERR_IN_STATUS) return code;
    for (int at = 0; at < count && !failed; at++) {
        pst_compat_request *request = find_started(handles[at]);
        if (request && request->state == COMPAT_COMPLETE && request->error) failed = request;
    }
    /* The error fields are written only when the call fails, and then all of them. */
    if (failed && code == MPI_SUCCESS && has_statuses)
        for (int at = 0; at < (indices ? *reported : count); at++)
            statuses[at].MPI_ERROR = MPI_SUCCESS;
    for (int at = 0; at < count; at++) {
        pst_compat_request *request = find_started(handles[at]);
        if (!request || request->state != COMPAT_COMPLETE) continue;
        int place = indices ? (*reported)++ : at;
        if (indices) indices[place] = at;
        if (has_statuses) describe(request, &statuses[place]);
        if (has_statuses && (failed || code)) statuses[place].MPI_ERROR = request->error;
        if (!peeks) request->state = COMPAT_INACTIVE;
    }
    return failed && code == MPI_SUCCESS ? raise_failure(failed, MPI_ERR_IN_STATUS, call) : code;
}

/* The first partitioned request that is complete, or NULL. */
static pst_compat_request *poll_any(int count, const MPI_Request handles[], int *index) {
    for (*index = 0; *index < count; ++*index) {
        pst_compat_request *request = find_started(handles[*index]);
        if (request && !pst_compat_poll(request)) return request;
    }
    return NULL;
}

DEFINE(Start, MPI_Request *handle) {
    pst_compat_request *request = handle ? pst_compat_find(*handle) : NULL;
    return request ? pst_compat_start(request, "MPI_Start") : NEXT(Start)(handle);
}

DEFINE(Startall, int count, MPI_Request handles[]) {
    int first = 0;
    for (int at = 0; handles && at < count; at++) {
        pst_compat_request *request = pst_compat_find(handles[at]);
        if (!request) continue;
        int code = at > first ? NEXT(Startall)(at - first, handles + first) : MPI_SUCCESS;
        if (code == MPI_SUCCESS) code = pst_compat_start(request, "MPI_Startall");
        if (code != MPI_SUCCESS) return code;
        first = at + 1;
    }
    if (first == 0) return NEXT(Startall)(count, handles);
    return first < count ? NEXT(Startall)(count - first, handles + first) : MPI_SUCCESS;
}

int pst_compat_wait(pst_compat_request *request, MPI_Status *status, const char *call) {
    MPI_Request none = MPI_REQUEST_NULL;
    if (request->state == COMPAT_INACTIVE) return NEXT(Wait)(&none, status);
    while (pst_compat_poll(request)) continue;
    return report(request, false, status, call);
}

DEFINE(Wait, MPI_Request *handle, MPI_Status *status) {
    pst_compat_request *request = handle ? pst_compat_find(*handle) : NULL;
    return request ? pst_compat_wait(request, status, "MPI_Wait") : NEXT(Wait)(handle, status);
}

static int test(pst_compat_request *request, bool peeks, int *flag, MPI_Status *status, const char *call) {
    MPI_Request none = MPI_REQUEST_NULL;
    if (!flag || request->state == COMPAT_INACTIVE) return NEXT(Test)(&none, flag, status);
    *flag = !pst_compat_poll(request);
    return *flag ? report(request, peeks, status, call) : MPI_SUCCESS;
}

DEFINE(Test, MPI_Request *handle, int *flag, MPI_Status *status) {
    pst_compat_request *request = handle ? pst_compat_find(*handle) : NULL;
    return request ? test(request, false, flag, status, "MPI_Test") : NEXT(Test)(handle, flag, status);
}

DEFINE(Request_get_status, MPI_Request handle, int *flag, MPI_Status *status) {
    pst_compat_request *request = pst_compat_find(handle);
    return request ? test(request, true, flag, status, "MPI_Request_get_status")
                   : NEXT(Request_get_status)(handle, flag, status);
}

DEFINE(Waitall, int count, MPI_Request handles[], MPI_Status *statuses) {
    masked copy;
    if (!is_mixed(count, handles)) return NEXT(Waitall)(count, handles, statuses);
    int code = mask(&copy, count, handles, "MPI_Waitall");
    if (code != MPI_SUCCESS) return code;
    while (!poll_all(count, handles)) continue;
    code = NEXT(Waitall)(count, copy.handles, statuses);
    unmask(&copy, count, handles);
    return report_many(code, count, handles, false, NULL, NULL, statuses, "MPI_Waitall");
}

/* MPI's own tests of an array. MPI 4.1 has a form of each that only peeks. */
typedef int (*test_all_call)(int, MPI_Request[], int *, MPI_Status *);
typedef int (*test_any_call)(int, MPI_Request[], int *, int *, MPI_Status *);
typedef int (*test_some_call)(int, MPI_Request[], int *, int[], MPI_Status *);

static int test_all(test_all_call ordinary, bool peeks, const char *call, int count,
                    MPI_Request handles[], int *flag, MPI_Status *statuses) {
    masked copy;
    if (!flag || !is_mixed(count, handles)) return ordinary(count, handles, flag, statuses);
    if (!poll_all(count, handles)) return *flag = 0, MPI_SUCCESS;
    int code = mask(&copy, count, handles, call);
    if (code != MPI_SUCCESS) return code;
    code = ordinary(count, copy.handles, flag, statuses);
    unmask(&copy, count, handles);
    return *flag ? report_many(code, count, handles, peeks, NULL, NULL, statuses, call) : code;
}

static int test_any(test_any_call ordinary, bool peeks, const char *call, int count,
                    MPI_Request handles[], int *index, int *flag, MPI_Status *status) {
    masked copy;
    if (!index || !flag || !is_mixed(count, handles))
        return ordinary(count, handles, index, flag, status);
    pst_compat_request *request = poll_any(count, handles, index);
    if (request) return *flag = 1, report(request, peeks, status, call);
    int code = mask(&copy, count, handles, call);
    if (code != MPI_SUCCESS) return code;
    code = ordinary(count, copy.handles, index, flag, status);
    unmask(&copy, count, handles);
    if (*index == MPI_UNDEFINED && any_started(count, handles)) *flag = 0;
    return code;
}

static int test_some(test_some_call ordinary, bool peeks, const char *call, int count,
                     MPI_Request handles[], int *reported, int indices[], MPI_Status *statuses) {
    masked copy;
    if (!reported || !indices || !is_mixed(count, handles))
        return ordinary(count, handles, reported, indices, statuses);
    int code = mask(&copy, count, handles, call);
    if (code != MPI_SUCCESS) return code;
    code = ordinary(count, copy.handles, reported, indices, statuses);
    unmask(&copy, count, handles);
    if (!any_started(count, handles)) return code;
    if (*reported == MPI_UNDEFINED) *reported = 0;
    poll_all(count, handles);
    return report_many(code, count, handles, peeks, reported, indices, statuses, call);
}

DEFINE(Testall, int count, MPI_Request handles[], int *flag, MPI_Status *statuses) {
    return test_all(NEXT(Testall), false, "MPI_Testall", count, handles, flag, statuses);
}

DEFINE(Testany, int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status) {
    return test_any(NEXT(Testany), false, "MPI_Testany", count, handles, index, flag, status);
}

DEFINE(Testsome, int count, MPI_Request handles[], int *reported, int indices[], MPI_Status *statuses) {
    return test_some(NEXT(Testsome), false, "MPI_Testsome", count, handles, reported, indices, statuses);
}

DEFINE(Waitany, int count, MPI_Request handles[], int *index, MPI_Status *status) {
    int flag = 0, code = MPI_SUCCESS;
    if (!index || !is_mixed(count, handles)) return NEXT(Waitany)(count, handles, index, status);
    while (code == MPI_SUCCESS && !flag)
        code = test_any(NEXT(Testany), false, "MPI_Waitany", count, handles, index, &flag, status);
    return code;
}

DEFINE(Waitsome, int count, MPI_Request handles[], int *reported, int indices[], MPI_Status *statuses) {
    int code = MPI_SUCCESS;
    if (!reported || !indices || !is_mixed(count, handles))
        return NEXT(Waitsome)(count, handles, reported, indices, statuses);
    for (*reported = 0; code == MPI_SUCCESS && *reported == 0;)
        code = test_some(NEXT(Testsome), false, "MPI_Waitsome", count, handles, reported, indices, statuses);
    return code;
}

#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
static int peek_all(int count, MPI_Request handles[], int *flag, MPI_Status *statuses) {
    return NEXT(Request_get_status_all)(count, handles, flag, statuses);
}

static int peek_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status) {
    return NEXT(Request_get_status_any)(count, handles, index, flag, status);
}

static int peek_some(int count, MPI_Request handles[], int *reported, int indices[],
                     MPI_Status *statuses) {
    return NEXT(Request_get_status_some)(count, handles, reported, indices, statuses);
}

DEFINE(Request_get_status_all, int count, MPI_Request handles[], int *flag,
       MPI_Status *statuses) {
    return test_all(peek_all, true, "MPI_Request_get_status_all", count, handles, flag, statuses);
}

DEFINE(Request_get_status_any, int count, MPI_Request handles[], int *index, int *flag,
       MPI_Status *status) {
    return test_any(peek_any, true, "MPI_Request_get_status_any", count, handles, index, flag, status);
}

DEFINE(Request_get_status_some, int count, MPI_Request handles[], int *reported, int indices[],
       MPI_Status *statuses) {
    const char *call = "MPI_Request_get_status_some";
    return test_some(peek_some, true, call, count, handles, reported, indices, statuses);
}
#endif

DEFINE(Request_free, MPI_Request *handle) {
    pst_compat_request *request = handle ? pst_compat_find(*handle) : NULL;
    if (!request) return NEXT(Request_free)(handle);
    /* MPI_Request_get_status leaves a request complete, and it may then be freed with no wait. */
    if (request->state != COMPAT_ACTIVE) return pst_compat_free(request, handle);
    const char *why = "a partitioned request must be completed before it is freed";
    return pst_compat_scope_raise(request->scope, MPI_ERR_REQUEST, "MPI_Request_free", why);
}

DEFINE(Cancel, MPI_Request *handle) {
    pst_compat_request *request = handle ? pst_compat_find(*handle) : NULL;
    if (!request) return NEXT(Cancel)(handle);
    const char *why = "a partitioned request cannot be cancelled";
    return pst_compat_scope_raise(request->scope, MPI_ERR_REQUEST, "MPI_Cancel", why);
}
