/* Partitioned requests, and the table that tells them from ordinary ones.
 *
 * A request's handle is a generalized request that is already complete, and has a Fortran handle like
 * any other. This library never shows it to MPI. If a wait or test reaches MPI by another way, MPI asks
 * us for the request's status, and the program gets an error instead of a round that never happened. */
#include "compat.h"

atomic_long pst_compat_request_count;

/* Open addressing, read without a lock. A handle keeps its entry when it is freed, since MPI soon
 * gives it out again, and an outgrown table is kept for the threads that may be reading it. */
typedef struct table {
    struct table *outgrown;
    size_t mask, used;
    struct entry {
        atomic_uintptr_t handle;
        pst_compat_request *_Atomic request;
    } entries[];
} table;

static table *_Atomic handles;
static pst_compat_request *held, *orphans;
/* Guards changes to the above, and the context's list of channels. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* The handle's entry, or the empty one where it belongs. */
static struct entry *entry_for(table *in, uintptr_t handle) {
    for (size_t at = (uint64_t)handle * 0x9e3779b97f4a7c15u >> 32;; at++) {
        struct entry *entry = &in->entries[at & in->mask];
        uintptr_t found = atomic_load_explicit(&entry->handle, memory_order_acquire);
        if (found == handle || found == 0) return entry;
    }
}

pst_compat_request *pst_compat_look_up(MPI_Request handle) {
    table *in = atomic_load_explicit(&handles, memory_order_acquire);
    if (!in) return NULL;
    struct entry *entry = entry_for(in, (uintptr_t)handle);
    pst_compat_request *request = atomic_load_explicit(&entry->request, memory_order_acquire);
    /* Another thread may just have taken the empty entry. */
    return request && entry->handle == (uintptr_t)handle ? request : NULL;
}

static void put(table *in, uintptr_t handle, pst_compat_request *request) {
    struct entry *entry = entry_for(in, handle);
    in->used += entry->handle == 0;
    entry->handle = handle;
    entry->request = request;
}

static bool make_room(void) {
    table *old = handles;
    if (old && old->used < old->mask / 2) return true;
    size_t size = old ? 2 * (old->mask + 1) : 256;
    table *grown = calloc(1, sizeof *grown + size * sizeof(struct entry));
    if (!grown) return false;
    grown->outgrown = old;
    grown->mask = size - 1;
    for (size_t at = 0; old && at <= old->mask; at++)
        if (old->entries[at].request) put(grown, old->entries[at].handle, old->entries[at].request);
    handles = grown;
    return true;
}

static void link_into(pst_compat_request **list, pst_compat_request *request) {
    request->next = *list;
    request->link = list;
    if (*list) (*list)->link = &request->next;
    *list = request;
}

static void unlink_request(pst_compat_request *request) {
    *request->link = request->next;
    if (request->next) request->next->link = request->link;
}

static void destroy(pst_compat_request *request) {
    unlink_request(request);
    pst_channel_destroy(request->channel);
    pst_compat_scope_release(request->scope);
    free(request->why);
    free(request->tally);
    free(request);
}

static void destroy_finished_orphans(void) {
    for (pst_compat_request *request = orphans, *next; request; request = next) {
        next = request->next;
        if (!pst_compat_poll(request)) destroy(request);
    }
}

/* With the mutex held. The request is destroyed once it has no round in flight. */
static void disown(pst_compat_request *request) {
    unlink_request(request);
    link_into(&orphans, request);
}

/* With the mutex held. MPI may give the handle out again as soon as it is freed. */
static MPI_Request take_handle(pst_compat_request *request) {
    MPI_Request handle = request->handle;
    put(handles, (uintptr_t)handle, NULL);
    pst_compat_request_count--;
    request->handle = MPI_REQUEST_NULL;
    return handle;
}

static int query_behind_our_back(void *state, MPI_Status *status) {
    pst_compat_request *request = state;
    PMPI_Status_set_elements_x(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, 0);
    MPI_Comm comm = request->scope->comm;
    return pst_compat_raise_bypass(comm == MPI_COMM_NULL ? request->scope->world->comm : comm,
                               "a wait or test on a partitioned request");
}

static int forget_handle(void *state) {
    pst_compat_request *request = state;
    if (request->handle == MPI_REQUEST_NULL) return MPI_SUCCESS; /* this library is freeing it */
    pthread_mutex_lock(&mutex);
    take_handle(request);
    disown(request);
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

static int ignore_cancel(void *state, int is_complete) {
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* The class of the first argument that is wrong, as MPI's own checks would give it. */
static int check_arguments(const pst_compat_init *init, const pst_compat_world *world, const char **why) {
    int size, *tag_bound, has_bound;
    PMPI_Comm_size(init->comm, &size);
    PMPI_Comm_get_attr(world->comm, MPI_TAG_UB, &tag_bound, &has_bound);
    if (init->partitions < 1) return *why = "there must be at least 1 partition", MPI_ERR_ARG;
    if (init->count < 0) return *why = "the count is negative", MPI_ERR_COUNT;
    if (init->datatype == MPI_DATATYPE_NULL) return *why = "the datatype is null", MPI_ERR_TYPE;
    if (init->peer != MPI_PROC_NULL && (init->peer < 0 || init->peer >= size))
        return *why = "the rank is a wildcard, or not in the communicator", MPI_ERR_RANK;
    if (init->tag < 0 || (has_bound && init->tag > *tag_bound))
        return *why = "the tag is a wildcard, or not from 0 to MPI_TAG_UB", MPI_ERR_TAG;
    return MPI_SUCCESS;
}

static int world_rank(const pst_compat_world *world, MPI_Comm comm, int rank) {
    MPI_Group group, all;
    int found;
    if (comm == world->comm || rank == MPI_PROC_NULL) return rank;
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(world->comm, &all);
    PMPI_Group_translate_ranks(group, 1, &rank, all, &found);
    PMPI_Group_free(&all);
    PMPI_Group_free(&group);
    return found;
}

/* Makes the channel last, since that cannot be taken back: it has its turn in the matching. */
static int enter(const pst_compat_init *init, pst_compat_request *request, MPI_Request handle,
                 const char **why) {
    pst_channel_options options = {request->scope->id, init->total_count};
    pst_context *context = request->scope->world->context;
    int peer = world_rank(request->scope->world, init->comm, init->peer);
    destroy_finished_orphans();
    if (!make_room()) return *why = "out of memory", MPI_ERR_NO_MEM;
    pst_status status =
        init->sends ? pst_psend_init_with(context, init->buffer, init->partitions,
                                          init->count, init->datatype, peer, init->tag, &options,
                                          sizeof options, &request->channel)
                    : pst_precv_init_with(context, (void *)init->buffer, init->partitions,
                                          init->count, init->datatype, peer, init->tag, &options,
                                          sizeof options, &request->channel);
    if (status != PST_OK) return *why = pst_last_error(), pst_compat_class(status, MPI_ERR_BUFFER);
    PMPI_Type_size_x(init->datatype, &request->bytes);
    request->bytes *= init->total_count ? init->total_count : init->count * init->partitions;
    request->scope->holders++;
    request->handle = handle;
    link_into(&held, request);
    put(handles, (uintptr_t)handle, request);
    pst_compat_request_count++;
    return MPI_SUCCESS;
}

static int refuse_communicator(MPI_Comm comm, const char *call) {
    int is_initialized;
    PMPI_Initialized(&is_initialized);
    if (is_initialized && !pst_compat_initial_world) return pst_compat_raise_bypass(comm, call);
    return pst_compat_raise(comm, MPI_ERR_COMM, call,
                        "it takes an intracommunicator of this job, made after postillion_compat was loaded");
}

int pst_compat_create(const pst_compat_init *init, MPI_Request *handle) {
    const char *call = init->call, *why = "out of memory";
    if (init->comm == MPI_COMM_NULL)
        return pst_compat_raise_anywhere(MPI_ERR_COMM, call, "the communicator is null");
    if (!handle) return pst_compat_raise(init->comm, MPI_ERR_ARG, call, "the request is NULL");
    *handle = MPI_REQUEST_NULL;
    pst_compat_scope *scope = pst_compat_scope_of(init->comm);
    if (!scope) return refuse_communicator(init->comm, call);
    pst_compat_request *request = malloc(sizeof *request);
    int code = request ? check_arguments(init, scope->world, &why) : MPI_ERR_NO_MEM;
    if (code == MPI_SUCCESS) {
        *request = (pst_compat_request){.handle = MPI_REQUEST_NULL, .sends = init->sends,
                                    .peer = init->peer, .tag = init->tag, .scope = scope};
        code = PMPI_Grequest_start(query_behind_our_back, forget_handle, ignore_cancel, request, handle);
    }
    if (code == MPI_SUCCESS) {
        PMPI_Grequest_complete(*handle);
        pthread_mutex_lock(&mutex);
        code = enter(init, request, *handle, &why);
        pthread_mutex_unlock(&mutex);
        if (code == MPI_SUCCESS) return code;
        NEXT(Request_free)(handle);
    }
    free(request);
    return pst_compat_raise(init->comm, code, call, why);
}

pst_status pst_compat_poll_world(pst_compat_world *world) {
    pthread_mutex_lock(&mutex);
    pst_status status = pst_poll(world->context);
    pthread_mutex_unlock(&mutex);
    return status;
}

int pst_compat_free(pst_compat_request *request, MPI_Request *handle) {
    pthread_mutex_lock(&mutex);
    take_handle(request);
    int code = NEXT(Request_free)(handle);
    disown(request);
    destroy_finished_orphans();
    pthread_mutex_unlock(&mutex);
    return code;
}

static pst_compat_request *first_in(pst_compat_request *list, const pst_compat_world *world) {
    while (list && list->scope->world != world) list = list->next;
    return list;
}

bool pst_compat_free_all(pst_compat_world *world) {
    pthread_mutex_lock(&mutex);
    for (pst_compat_request *request = first_in(held, world), *next; request; request = next) {
        MPI_Request handle = take_handle(request);
        next = first_in(request->next, world);
        NEXT(Request_free)(&handle);
        disown(request);
    }
    destroy_finished_orphans();
    bool any = first_in(orphans, world) != NULL;
    pthread_mutex_unlock(&mutex);
    return any;
}

void pst_compat_forget_all(pst_compat_world *world) {
    pthread_mutex_lock(&mutex);
    for (pst_compat_request *request = first_in(orphans, world), *next; request; request = next) {
        next = first_in(request->next, world);
        destroy(request);
    }
    pthread_mutex_unlock(&mutex);
}
