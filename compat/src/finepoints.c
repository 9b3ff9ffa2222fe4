/* The Finepoints calls.
 *
 * Threads add parts of any size, and only the sender knows how many threads there are. So the buffer
 * is cut evenly, and the thread whose part completes a partition marks it ready. */
#include "compat.h"

#pragma GCC visibility push(default)
#include <mpiPart.h>
#pragma GCC visibility pop

/* How long a free keeps a round moving, before it leaves the rest to the program's later MPI calls. */
static const double FREE_SECONDS = 0.01;

struct compat_tally {
    const char *buffer;
    MPI_Datatype datatype;
    MPI_Aint extent;
    int count, each, partitions;
    /* The elements that each partition still lacks in this round. */
    atomic_int missing[];
};

static int size_of(const struct compat_tally *tally, int partition) {
    return partition < tally->partitions - 1 ? tally->each : tally->count - partition * tally->each;
}

pst_status compat_tally_restart(compat_request *request) {
    struct compat_tally *tally = request->tally;
    for (int p = 0; p < tally->partitions; p++)
        atomic_store_explicit(&tally->missing[p], size_of(tally, p), memory_order_relaxed);
    return tally->count == 0 ? pst_pready(request->channel, 0) : PST_OK;
}

static bool is_untouched(const struct compat_tally *tally) {
    for (int p = 0; p < tally->partitions; p++)
        if (tally->missing[p] != size_of(tally, p)) return false;
    return tally->count > 0;
}

int MPI_Partitioned_Send_create(const void *buffer, int count, MPI_Datatype datatype, int threads,
                                int dest, int tag, MPI_Comm comm, MPI_Request *handle) {
    MPI_Aint lower_bound;
    /* Wrong arguments pass through as they are, to be refused below. */
    int each = count > 0 && threads > 0 ? (count < threads ? 1 : count / threads) : count;
    int partitions = threads < 1 ? 0 : count > 0 ? (count - 1) / each + 1 : 1;
    struct compat_tally *tally = calloc(1, sizeof *tally + (size_t)partitions * sizeof(atomic_int));
    if (!tally) return compat_raise(comm, MPI_ERR_NO_MEM, __func__, "out of memory");
    compat_init init = {__func__, true, buffer, partitions, each, count, datatype, dest, tag, comm};
    int code = compat_create(&init, handle);
    if (code != MPI_SUCCESS) return free(tally), code;
    *tally = (struct compat_tally){buffer, datatype, 0, count, each, partitions};
    compat_look_up(*handle)->tally = tally;
    return PMPI_Type_get_extent(datatype, &lower_bound, &tally->extent);
}

int MPI_Partitioned_Recv_create(void *buffer, int count, MPI_Datatype datatype, int source, int tag,
                                MPI_Comm comm, MPI_Request *handle) {
    compat_init init = {__func__, false, buffer, 1, count, 0, datatype, source, tag, comm};
    return compat_create(&init, handle);
}

int MPI_Start_part(MPI_Request *handle) {
    compat_request *request = handle ? compat_look_up(*handle) : NULL;
    if (!request) return compat_refuse(__func__);
    /* A second start with nothing added would wait for ever, and is refused instead. */
    if (request->state != COMPAT_INACTIVE && request->tally && !is_untouched(request->tally)) {
        int code = compat_wait(request, MPI_STATUS_IGNORE, __func__);
        if (code != MPI_SUCCESS) return code;
    }
    return compat_start(request, __func__);
}

/* `count` elements of `datatype`, in elements of the buffer's own type, or -1. */
static int64_t own_count(const struct compat_tally *tally, int count, MPI_Datatype datatype) {
    MPI_Aint lower_bound, extent;
    if (datatype == tally->datatype) return count;
    if (datatype == MPI_DATATYPE_NULL) return -1;
    PMPI_Type_get_extent(datatype, &lower_bound, &extent);
    return count * extent % tally->extent ? -1 : count * extent / tally->extent;
}

/* Takes `count` from what a partition lacks, and returns what is left, or -1 if it lacks fewer. */
static int take(atomic_int *missing, int count) {
    int before = *missing;
    while (before >= count && !atomic_compare_exchange_weak(missing, &before, before - count))
        continue;
    return before >= count ? before - count : -1;
}

int MPI_Partitioned_Add_to_buffer(MPI_Request *handle, const void *part, int count,
                                  MPI_Datatype datatype) {
    compat_request *request = handle ? compat_look_up(*handle) : NULL;
    if (!request || !request->tally) return compat_refuse(__func__);
    struct compat_tally *tally = request->tally;
    if (count == 0) return MPI_SUCCESS;
    int64_t offset = (int64_t)((uintptr_t)part - (uintptr_t)tally->buffer);
    int64_t at = tally->extent && offset % tally->extent == 0 ? offset / tally->extent : -1;
    int64_t end = at < 0 ? at : at + own_count(tally, count, datatype);
    if (end <= at || end > tally->count)
        return compat_scope_raise(request->scope, MPI_ERR_BUFFER, __func__,
                                  "the part is not a run of the send buffer's elements");
    while (at < end) {
        int partition = (int)(at / tally->each);
        int64_t border = (int64_t)(partition + 1) * tally->each, stop = border < end ? border : end;
        int left = take(&tally->missing[partition], (int)(stop - at));
        if (left < 0)
            return compat_scope_raise(request->scope, MPI_ERR_REQUEST, __func__,
                                      "the part has been added already, or no round is started");
        pst_status status = left == 0 ? pst_pready(request->channel, partition) : PST_OK;
        if (status != PST_OK)
            return compat_scope_raise(request->scope, compat_class(status, MPI_ERR_ARG), __func__,
                                      pst_last_error());
        at = stop;
    }
    return MPI_SUCCESS;
}

int MPI_Wait_part(MPI_Request *handle, MPI_Status *status) {
    compat_request *request = handle ? compat_look_up(*handle) : NULL;
    if (!request || (request->sends && request->state == COMPAT_INACTIVE))
        return PMPI_Wait(handle, status);
    /* Not before now: until this call the buffer holds the last round, and is the program's. */
    int code = request->state == COMPAT_INACTIVE ? compat_start(request, __func__) : MPI_SUCCESS;
    return code == MPI_SUCCESS ? compat_wait(request, status, __func__) : code;
}

int MPI_Partitioned_free(MPI_Request *handle) {
    compat_request *request = handle ? compat_look_up(*handle) : NULL;
    if (!request) return compat_refuse(__func__);
    if (!request->sends) return MPI_Request_free(handle);
    if (request->tally && is_untouched(request->tally) && request->state == COMPAT_ACTIVE)
        return compat_free(request, handle);
    for (double start = PMPI_Wtime(); compat_poll(request) && PMPI_Wtime() - start < FREE_SECONDS;)
        continue;
    bool is_over = request->state == COMPAT_COMPLETE;
    int code = is_over ? compat_wait(request, MPI_STATUS_IGNORE, __func__) : MPI_SUCCESS;
    int freed = compat_free(request, handle);
    return code == MPI_SUCCESS ? freed : code;
}
