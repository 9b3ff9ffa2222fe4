/* The Finepoints calls.
 *
 * Threads add parts of any size, and only the sender knows how many threads there are. So the buffer
 * is cut into their shares, and the thread whose part completes a partition marks it ready.
 *
 * A part may lie anywhere, and its sender may reuse it without ever waiting. So the channel sends from
 * a copy of the buffer. */
#include "compat.h"

#pragma GCC visibility push(default)
#include <mpiPart.h>
/* NULL in a program without OpenMP. */
__attribute__((weak)) int omp_get_thread_num(void);
__attribute__((weak)) int omp_get_num_threads(void);
#pragma GCC visibility pop

/* How long a free keeps a round moving, before it leaves the rest to the program's later MPI calls. */
static const double FREE_SECONDS = 0.01;

struct pst_compat_tally {
    const char *buffer;
    /* NULL if the datatype's elements overlap in memory: the channel then sends from `buffer`. */
    char *copy;
    MPI_Datatype datatype;
    /* An element's stride, and where its data starts and how far that reaches. */
    MPI_Aint extent, offset, reach;
    int count, threads, each, partitions;
    /* This round's calls; whether more may follow those for the shares; whether one began mid-share. */
    atomic_int calls;
    atomic_bool may_go_on, is_irregular;
    /* The elements that each partition still lacks in this round. */
    atomic_int missing[];
};

static int size_of(const struct pst_compat_tally *tally, int partition) {
    return partition < tally->partitions - 1 ? tally->each : tally->count - partition * tally->each;
}

pst_status pst_compat_tally_restart(pst_compat_request *request) {
    struct pst_compat_tally *tally = request->tally;
    for (int p = 0; p < tally->partitions; p++)
        atomic_store_explicit(&tally->missing[p], size_of(tally, p), memory_order_relaxed);
    tally->calls = 0;
    tally->may_go_on = tally->is_irregular = false;
    return tally->count == 0 ? pst_pready(request->channel, 0) : PST_OK;
}

static bool is_untouched(const struct pst_compat_tally *tally) { return tally->calls == 0 && tally->count > 0; }

/* Wrong arguments pass through as they are, for pst_compat_create to refuse. */
static struct pst_compat_tally *new_tally(const void *buffer, int count, MPI_Datatype datatype, int threads) {
    MPI_Aint lower_bound, extent = 0, offset = 0, reach = 0;
    int each = count > 0 && threads > 0 ? (count < threads ? 1 : count / threads) : count;
    int partitions = threads < 1 ? 0 : count > 0 ? (count - 1) / each + 1 : 1;
    if (datatype != MPI_DATATYPE_NULL) {
        PMPI_Type_get_extent(datatype, &lower_bound, &extent);
        PMPI_Type_get_true_extent(datatype, &offset, &reach);
    }
    bool is_copied = count > 0 && reach > 0 && reach <= extent;
    size_t head = sizeof(struct pst_compat_tally) + (size_t)partitions * sizeof(atomic_int), size = 0;
    head = (head + 255) / 256 * 256;
    if (is_copied && __builtin_mul_overflow((size_t)count, (size_t)extent, &size)) return NULL;
    struct pst_compat_tally *tally = size <= SIZE_MAX - head ? calloc(1, head + size) : NULL;
    if (!tally) return NULL;
    *tally = (struct pst_compat_tally){.buffer = buffer, .copy = is_copied ? (char *)tally + head : NULL,
                                   .datatype = datatype, .extent = extent, .offset = offset, .reach = reach,
                                   .count = count, .threads = threads, .each = each, .partitions = partitions};
    return tally;
}

int MPI_Partitioned_Send_create(const void *buffer, int count, MPI_Datatype datatype, int threads,
                                int dest, int tag, MPI_Comm comm, MPI_Request *handle) {
    struct pst_compat_tally *tally = new_tally(buffer, count, datatype, threads);
    if (!tally) return pst_compat_raise(comm, MPI_ERR_NO_MEM, __func__, "out of memory");
    if (tally->copy) buffer = (const void *)((uintptr_t)tally->copy - (uintptr_t)tally->offset);
    pst_compat_init init = {__func__, true, buffer, tally->partitions, tally->each, count, datatype, dest, tag, comm};
    int code = pst_compat_create(&init, handle);
    if (code == MPI_SUCCESS) pst_compat_look_up(*handle)->tally = tally;
    else free(tally);
    return code;
}

int MPI_Partitioned_Recv_create(void *buffer, int count, MPI_Datatype datatype, int source, int tag,
                                MPI_Comm comm, MPI_Request *handle) {
    pst_compat_init init = {__func__, false, buffer, 1, count, 0, datatype, source, tag, comm};
    return pst_compat_create(&init, handle);
}

/* Copies `count` elements from `source` to their place, `at`. */
static void copy_in(const struct pst_compat_tally *tally, int64_t at, uintptr_t source, int64_t count) {
    if (!tally->copy) return;
    memcpy(tally->copy + at * tally->extent, (const void *)(source + (uintptr_t)tally->offset),
           (size_t)((count - 1) * tally->extent + tally->reach));
}

static int mark(pst_compat_request *request, int partition, const char *call) {
    pst_status status = pst_pready(request->channel, partition);
    if (status == PST_OK) return MPI_SUCCESS;
    return pst_compat_scope_raise(request->scope, pst_compat_class(status, MPI_ERR_ARG), call, pst_last_error());
}

/* Completes each partition from the send buffer. Every part began at a share, so only ends are missing. */
static int end_round(pst_compat_request *request, const char *call) {
    struct pst_compat_tally *tally = request->tally;
    int code = MPI_SUCCESS;
    for (int p = 0; p < tally->partitions && code == MPI_SUCCESS; p++) {
        int missing = atomic_exchange(&tally->missing[p], 0);
        if (missing == 0) continue;
        int64_t at = (int64_t)p * tally->each + size_of(tally, p) - missing;
        if (tally->buffer) copy_in(tally, at, (uintptr_t)tally->buffer + (uintptr_t)(at * tally->extent), missing);
        code = mark(request, p, call);
    }
    return code;
}

/* The sender has come to a start, wait or free, so no more will follow the calls for the shares. */
static int end_short_round(pst_compat_request *request, const char *call) {
    struct pst_compat_tally *tally = request->tally;
    bool is_due = tally && request->state == COMPAT_ACTIVE && tally->calls == tally->threads;
    return is_due && tally->may_go_on && !tally->is_irregular ? end_round(request, call) : MPI_SUCCESS;
}

int MPI_Start_part(MPI_Request *handle) {
    pst_compat_request *request = handle ? pst_compat_look_up(*handle) : NULL;
    if (!request) return pst_compat_refuse(__func__);
    if (!request->sends && request->state != COMPAT_INACTIVE) return MPI_SUCCESS;
    /* A second start with nothing added would wait for ever, and is refused instead. */
    if (request->state != COMPAT_INACTIVE && request->tally && !is_untouched(request->tally)) {
        int code = end_short_round(request, __func__);
        if (code == MPI_SUCCESS) code = pst_compat_wait(request, MPI_STATUS_IGNORE, __func__);
        if (code != MPI_SUCCESS) return code;
    }
    return pst_compat_start(request, __func__);
}

/* `count` elements of `datatype`, in elements of the buffer's own type, or -1. */
static int64_t own_count(const struct pst_compat_tally *tally, int count, MPI_Datatype datatype) {
    MPI_Aint lower_bound, extent;
    if (datatype == tally->datatype || count == 0) return count;
    if (datatype == MPI_DATATYPE_NULL || tally->extent == 0) return -1;
    PMPI_Type_get_extent(datatype, &lower_bound, &extent);
    return count * extent % tally->extent ? -1 : count * extent / tally->extent;
}

/* Takes `count` from what a partition lacks, unless it lacks fewer. */
static bool take(atomic_int *missing, int count, int *left) {
    int before = *missing;
    while (before >= count && !atomic_compare_exchange_weak(missing, &before, before - count)) continue;
    *left = before - count;
    return before >= count;
}

/* Copies elements [at, end) from `source`, and marks the partitions that this completes. */
static int place(pst_compat_request *request, uintptr_t source, int64_t at, int64_t end, const char *call) {
    struct pst_compat_tally *tally = request->tally;
    for (int64_t stop; at < end; source += (uintptr_t)((stop - at) * tally->extent), at = stop) {
        int partition = (int)(at / tally->each), left;
        int64_t border = (int64_t)(partition + 1) * tally->each;
        stop = border < end ? border : end;
        /* The copy comes first, since another part's thread may mark the partition once this is taken. */
        bool is_wanted = tally->missing[partition] >= stop - at;
        if (is_wanted) copy_in(tally, at, source, stop - at);
        if (!is_wanted || !take(&tally->missing[partition], (int)(stop - at), &left))
            return pst_compat_scope_raise(request->scope, MPI_ERR_REQUEST, call,
                                      "the part has been added already, or no round is started; a round "
                                      "ends once each thread's share has been added");
        int code = left == 0 ? mark(request, partition, call) : MPI_SUCCESS;
        if (code != MPI_SUCCESS) return code;
    }
    return MPI_SUCCESS;
}

/* Several threads of a team may pass the buffer's first share, each for its own. They bring the same
 * data, so it does not matter which of them fills which share. */
static int place_in_any_share(pst_compat_request *request, const char *call) {
    struct pst_compat_tally *tally = request->tally;
    for (int p = 0, left; p < tally->threads; p++) {
        if (!take(&tally->missing[p], tally->each, &left)) continue;
        copy_in(tally, (int64_t)p * tally->each, (uintptr_t)tally->buffer, tally->each);
        return mark(request, p, call);
    }
    return pst_compat_scope_raise(request->scope, MPI_ERR_REQUEST, call, "every share has been added already");
}

static int add(MPI_Request *handle, const void *part, int given, MPI_Datatype datatype, bool is_one_of_threads,
               const char *call) {
    pst_compat_request *request = handle ? pst_compat_look_up(*handle) : NULL;
    if (!request || !request->tally) return pst_compat_refuse(call);
    struct pst_compat_tally *tally = request->tally;
    const int64_t count = own_count(tally, given, datatype), share = tally->count / tally->threads;
    const int64_t offset = (int64_t)((uintptr_t)part - (uintptr_t)tally->buffer);
    const bool is_inside = !tally->copy || (offset >= 0 && offset < tally->count * tally->extent);
    int64_t at = (omp_get_thread_num ? omp_get_thread_num() : 0) * share;
    if (is_inside) at = tally->extent && offset % tally->extent == 0 ? offset / tally->extent : -1;
    if (count < 0 || (count > 0 && (at < 0 || at + count > tally->count || (!part && !is_inside))))
        return pst_compat_scope_raise(request->scope, MPI_ERR_BUFFER, call,
                                  "the part does not fit the send buffer's elements");
    const bool is_in_team = omp_get_num_threads && omp_get_num_threads() == tally->threads && tally->threads > 1;
    int code = is_in_team && tally->copy && offset == 0 && count == share && share > 0
                   ? place_in_any_share(request, call)
                   : place(request, (uintptr_t)part, at, at + count, call);
    if (code != MPI_SUCCESS) return code;
    if (count > 0 && (share == 0 || at % share != 0 || at / share >= tally->threads)) tally->is_irregular = true;
    if (count != share && (is_inside || count == 0) && !is_one_of_threads) tally->may_go_on = true;
    bool is_last = ++tally->calls == tally->threads && !tally->may_go_on && !tally->is_irregular;
    return is_last ? end_round(request, call) : MPI_SUCCESS;
}

int MPI_Partitioned_Add_to_buffer(MPI_Request *handle, const void *part, int count, MPI_Datatype datatype) {
    return add(handle, part, count, datatype, false, __func__);
}

int MPI_Partitioned_Add_to_buffer_a(MPI_Request *handle, const void *part, int count, MPI_Datatype datatype) {
    return add(handle, part, count, datatype, true, __func__);
}

int MPI_Wait_part(MPI_Request *handle, MPI_Status *status) {
    pst_compat_request *request = handle ? pst_compat_look_up(*handle) : NULL;
    if (!request) return NEXT(Wait)(handle, status);
    int code = end_short_round(request, __func__);
    /* Not before now: until this call the buffer holds the last round, and is the program's. */
    if (!request->sends && request->state == COMPAT_INACTIVE) code = pst_compat_start(request, __func__);
    return code == MPI_SUCCESS ? pst_compat_wait(request, status, __func__) : code;
}

int MPI_Partitioned_free(MPI_Request *handle) {
    pst_compat_request *request = handle ? pst_compat_look_up(*handle) : NULL;
    if (!request) return pst_compat_refuse(__func__);
    if (!request->sends || (request->tally && is_untouched(request->tally))) return pst_compat_free(request, handle);
    int code = end_short_round(request, __func__);
    for (double start = PMPI_Wtime(); pst_compat_poll(request) && PMPI_Wtime() - start < FREE_SECONDS;) continue;
    if (code == MPI_SUCCESS && request->state == COMPAT_COMPLETE)
        code = pst_compat_wait(request, MPI_STATUS_IGNORE, __func__);
    int freed = pst_compat_free(request, handle);
    return code == MPI_SUCCESS ? freed : code;
}
