/* Start, wait, test and free, for partitioned requests mixed with ordinary ones.
 *
 * MPI sees the whole array, and takes a partitioned request for an inactive one. Its answer is then
 * amended. Waits poll with pst_test, which several threads may do at once, and which keeps MPI's own
 * traffic moving, reports stalls and yields the core. */
#define _POSIX_C_SOURCE 200809L
#include "compat.h"

int compat_start(compat_request *request, const char *call) {
    if (request->state != COMPAT_INACTIVE)
        return compat_scope_raise(request->scope, MPI_ERR_REQUEST, call, "the request is active");
    pst_status status = pst_start(request->channel);
    if (status == PST_OK) request->state = COMPAT_ACTIVE;
    if (status == PST_OK && request->tally) status = compat_tally_restart(request);
    if (status == PST_OK) return MPI_SUCCESS;
    int code = compat_class(status, MPI_ERR_REQUEST);
    return compat_scope_raise(request->scope, code, call, pst_last_error());
}

bool compat_poll(compat_request *request) {
    int done;
    if (request->state != COMPAT_ACTIVE) return false;
    pst_status status = pst_test(request->channel, &done);
    if (status == PST_OK && !done) return true;
    request->state = COMPAT_COMPLETE;
    request->error = compat_class(status, MPI_ERR_REQUEST);
    if (status != PST_OK && !request->why) request->why = strdup(pst_last_error());
    return false;
}

static void describe(const compat_request *request, MPI_Status *status) {
    if (status == MPI_STATUS_IGNORE) return;
    bool has_data = !request->sends && request->peer != MPI_PROC_NULL;
    status->MPI_SOURCE = request->peer;
    status->MPI_TAG = request->peer == MPI_PROC_NULL ? MPI_ANY_TAG : request->tag;
    PMPI_Status_set_elements_x(status, MPI_BYTE, has_data && !request->error ? request->bytes : 0);
    PMPI_Status_set_cancelled(status, 0);
}

static int raise_failure(compat_request *request, int code, const char *call) {
    return compat_scope_raise(request->scope, code, call, request->why ? request->why : "failed");
}

/* Reports one complete request. Unless the call only `peeks`, it becomes inactive. */
static int report(compat_request *request, bool peeks, MPI_Status *status, const char *call) {
    describe(request, status);
    if (!peeks) request->state = COMPAT_INACTIVE;
    return request->error ? raise_failure(request, request->error, call) : MPI_SUCCESS;
}

/* NULL for an ordinary or inactive request, which MPI answers for. */
static compat_request *find_started(MPI_Request handle) {
    compat_request *request = compat_find(handle);
    return request && request->state != COMPAT_INACTIVE ? request : NULL;
}

static bool any_started(int count, const MPI_Request handles[]) {
    if (!handles || atomic_load_explicit(&compat_request_count, memory_order_relaxed) == 0)
        return false;
    for (int at = 0; at < count; at++)
        if (find_started(handles[at])) return true;
    return false;
}

/* Polls every partitioned request, and says whether all are complete. */
static bool poll_all(int count, const MPI_Request handles[]) {
    bool all = true;
    for (int at = 0; at < count; at++) {
        compat_request *request = find_started(handles[at]);
        if (request && compat_poll(request)) all = false;
    }
    return all;
}

/* Reports the complete requests of an array, after MPI returned `code` for the ordinary ones. With
 * `indices` they are appended to the `*reported` that MPI listed. Without, each has its own place. */
static int report_many(int code, int count, const MPI_Request handles[], bool peeks, int *reported,
                       int indices[], MPI_Status statuses[], const char *call) {
    compat_request *failed = NULL;
    bool has_statuses = statuses != MPI_STATUSES_IGNORE;
    if (code != MPI_SUCCESS && code != MPI_ERR_IN_STATUS) return code;
    for (int at = 0; at < count && !failed; at++) {
        compat_request *request = find_started(handles[at]);
        if (request && request->state == COMPAT_COMPLETE && request->error) failed = request;
    }
    /* The error fields are written only when the call fails, and then all of them. */
    if (failed && code == MPI_SUCCESS && has_statuses)
        for (int at = 0; at < (indices ? *reported : count); at++)
            statuses[at].MPI_ERROR = MPI_SUCCESS;
    for (int at = 0; at < count; at++) {
        compat_request *request = find_started(handles[at]);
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
static compat_request *poll_any(int count, const MPI_Request handles[], int *index) {
    for (*index = 0; *index < count; ++*index) {
        compat_request *request = find_started(handles[*index]);
        if (request && !compat_poll(request)) return request;
    }
    return NULL;
}

EXPORT int MPI_Start(MPI_Request *handle) {
    compat_request *request = handle ? compat_find(*handle) : NULL;
    return request ? compat_start(request, __func__) : PMPI_Start(handle);
}

EXPORT int MPI_Startall(int count, MPI_Request handles[]) {
    int first = 0;
    for (int at = 0; handles && at < count; at++) {
        compat_request *request = compat_find(handles[at]);
        if (!request) continue;
        int code = at > first ? PMPI_Startall(at - first, handles + first) : MPI_SUCCESS;
        if (code == MPI_SUCCESS) code = compat_start(request, __func__);
        if (code != MPI_SUCCESS) return code;
        first = at + 1;
    }
    if (first == 0) return PMPI_Startall(count, handles);
    return first < count ? PMPI_Startall(count - first, handles + first) : MPI_SUCCESS;
}

int compat_wait(compat_request *request, MPI_Status *status, const char *call) {
    while (compat_poll(request)) continue;
    return report(request, false, status, call);
}

EXPORT int MPI_Wait(MPI_Request *handle, MPI_Status *status) {
    compat_request *request = handle ? find_started(*handle) : NULL;
    return request ? compat_wait(request, status, __func__) : PMPI_Wait(handle, status);
}

EXPORT int MPI_Test(MPI_Request *handle, int *flag, MPI_Status *status) {
    compat_request *request = handle && flag ? find_started(*handle) : NULL;
    if (!request) return PMPI_Test(handle, flag, status);
    *flag = !compat_poll(request);
    return *flag ? report(request, false, status, __func__) : MPI_SUCCESS;
}

EXPORT int MPI_Request_get_status(MPI_Request handle, int *flag, MPI_Status *status) {
    compat_request *request = flag ? find_started(handle) : NULL;
    if (!request) return PMPI_Request_get_status(handle, flag, status);
    *flag = !compat_poll(request);
    return *flag ? report(request, true, status, __func__) : MPI_SUCCESS;
}

EXPORT int MPI_Waitall(int count, MPI_Request handles[], MPI_Status *statuses) {
    if (!any_started(count, handles)) return PMPI_Waitall(count, handles, statuses);
    while (!poll_all(count, handles)) continue;
    int code = PMPI_Waitall(count, handles, statuses);
    return report_many(code, count, handles, false, NULL, NULL, statuses, __func__);
}

/* MPI's own tests of an array. MPI 4.1 has a form of each that only peeks. */
typedef int (*test_all_call)(int, MPI_Request[], int *, MPI_Status *);
typedef int (*test_any_call)(int, MPI_Request[], int *, int *, MPI_Status *);
typedef int (*test_some_call)(int, MPI_Request[], int *, int[], MPI_Status *);

static int test_all(test_all_call ordinary, const char *call, int count, MPI_Request handles[],
                    int *flag, MPI_Status *statuses) {
    if (!flag || !any_started(count, handles)) return ordinary(count, handles, flag, statuses);
    if (!poll_all(count, handles)) return *flag = 0, MPI_SUCCESS;
    int code = ordinary(count, handles, flag, statuses);
    if (!*flag) return code;
    return report_many(code, count, handles, ordinary != PMPI_Testall, NULL, NULL, statuses, call);
}

static int test_any(test_any_call ordinary, const char *call, int count, MPI_Request handles[],
                    int *index, int *flag, MPI_Status *status) {
    if (!index || !flag || !any_started(count, handles))
        return ordinary(count, handles, index, flag, status);
    compat_request *request = poll_any(count, handles, index);
    if (request) return *flag = 1, report(request, ordinary != PMPI_Testany, status, call);
    int code = ordinary(count, handles, index, flag, status);
    if (*index == MPI_UNDEFINED) *flag = 0;
    return code;
}

static int test_some(test_some_call ordinary, const char *call, int count, MPI_Request handles[],
                     int *reported, int indices[], MPI_Status *statuses) {
    bool is_mixed = reported && indices && any_started(count, handles);
    int code = ordinary(count, handles, reported, indices, statuses);
    if (!is_mixed) return code;
    if (*reported == MPI_UNDEFINED) *reported = 0;
    poll_all(count, handles);
    bool peeks = ordinary != PMPI_Testsome;
    return report_many(code, count, handles, peeks, reported, indices, statuses, call);
}

EXPORT int MPI_Testall(int count, MPI_Request handles[], int *flag, MPI_Status *statuses) {
    return test_all(PMPI_Testall, __func__, count, handles, flag, statuses);
}

EXPORT int MPI_Testany(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status) {
    return test_any(PMPI_Testany, __func__, count, handles, index, flag, status);
}

EXPORT int MPI_Testsome(int count, MPI_Request handles[], int *reported, int indices[],
                        MPI_Status *statuses) {
    return test_some(PMPI_Testsome, __func__, count, handles, reported, indices, statuses);
}

EXPORT int MPI_Waitany(int count, MPI_Request handles[], int *index, MPI_Status *status) {
    int flag = 0, code = MPI_SUCCESS;
    if (!index || !any_started(count, handles)) return PMPI_Waitany(count, handles, index, status);
    while (code == MPI_SUCCESS && !flag)
        code = test_any(PMPI_Testany, __func__, count, handles, index, &flag, status);
    return code;
}

EXPORT int MPI_Waitsome(int count, MPI_Request handles[], int *reported, int indices[],
                        MPI_Status *statuses) {
    int code = MPI_SUCCESS;
    if (!reported || !indices || !any_started(count, handles))
        return PMPI_Waitsome(count, handles, reported, indices, statuses);
    for (*reported = 0; code == MPI_SUCCESS && *reported == 0;)
        code = test_some(PMPI_Testsome, __func__, count, handles, reported, indices, statuses);
    return code;
}

#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
static int peek_all(int count, MPI_Request handles[], int *flag, MPI_Status *statuses) {
    return PMPI_Request_get_status_all(count, handles, flag, statuses);
}

static int peek_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status) {
    return PMPI_Request_get_status_any(count, handles, index, flag, status);
}

static int peek_some(int count, MPI_Request handles[], int *reported, int indices[],
                     MPI_Status *statuses) {
    return PMPI_Request_get_status_some(count, handles, reported, indices, statuses);
}

DEFINE(MPI_Request_get_status_all, int count, MPI_Request handles[], int *flag,
       MPI_Status *statuses) {
    return test_all(peek_all, "MPI_Request_get_status_all", count, handles, flag, statuses);
}

DEFINE(MPI_Request_get_status_any, int count, MPI_Request handles[], int *index, int *flag,
       MPI_Status *status) {
    return test_any(peek_any, "MPI_Request_get_status_any", count, handles, index, flag, status);
}

DEFINE(MPI_Request_get_status_some, int count, MPI_Request handles[], int *reported, int indices[],
       MPI_Status *statuses) {
    const char *call = "MPI_Request_get_status_some";
    return test_some(peek_some, call, count, handles, reported, indices, statuses);
}
#endif

EXPORT int MPI_Request_free(MPI_Request *handle) {
    compat_request *request = handle ? compat_find(*handle) : NULL;
    if (!request) return PMPI_Request_free(handle);
    if (request->state == COMPAT_INACTIVE) return compat_free(request, handle);
    const char *why = "a partitioned request must be completed before it is freed";
    return compat_scope_raise(request->scope, MPI_ERR_REQUEST, __func__, why);
}

EXPORT int MPI_Cancel(MPI_Request *handle) {
    compat_request *request = handle ? compat_find(*handle) : NULL;
    if (!request) return PMPI_Cancel(handle);
    const char *why = "a partitioned request cannot be cancelled";
    return compat_scope_raise(request->scope, MPI_ERR_REQUEST, __func__, why);
}
