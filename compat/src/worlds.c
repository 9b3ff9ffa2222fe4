/* The contexts behind partitioned requests, and the one from MPI_Init to MPI_Finalize.
 *
 * Making a context is collective, and MPI_Psend_init must not be, so each is made ahead of need. */
#include <sched.h>

#include "compat.h"

pst_compat_world *pst_compat_initial_world;
_Thread_local bool pst_compat_is_opening;

bool pst_compat_must_poll(const pst_compat_world *world) {
    return world->is_serialized && !pthread_equal(pthread_self(), world->main_thread);
}

int pst_compat_world_open(MPI_Comm comm, int thread_level, const char *call, pst_compat_world **out) {
    pst_compat_world *world = calloc(1, sizeof *world);
    /* Without a place for its result, the collective call fails on every rank. */
    pst_compat_is_opening = true;
    pst_status status = pst_context_create(comm, NULL, world ? &world->context : NULL);
    pst_compat_is_opening = false;
    int code = status == PST_OK
                   ? pst_compat_scopes_open()
                   : pst_compat_raise(comm, MPI_ERR_OTHER, call, world ? pst_last_error() : "out of memory");
    if (code != MPI_SUCCESS) {
        if (status == PST_OK) pst_context_abandon(world->context);
        free(world);
        return code;
    }
    world->comm = comm;
    world->main_thread = pthread_self();
    world->is_serialized = thread_level == MPI_THREAD_SERIALIZED;
    world->holders = 1;
    *out = world;
    return MPI_SUCCESS;
}

/* Whether any rank has a round in flight. This rank's keep moving until all have asked. */
static bool any_in_flight(pst_compat_world *world) {
    int own = pst_compat_free_all(world), any = 1, done = 0;
    MPI_Request request;
    int code = PMPI_Iallreduce(&own, &any, 1, MPI_INT, MPI_MAX, world->comm, &request);
    while (code == MPI_SUCCESS && !done) {
        pst_compat_free_all(world);
        sched_yield();
        code = NEXT(Test)(&request, &done, MPI_STATUS_IGNORE);
    }
    return any;
}

void pst_compat_world_close(pst_compat_world *world) {
    /* A round still in flight once every rank is here has nobody left to wait for it. */
    bool is_stuck = any_in_flight(world) && any_in_flight(world);
    if (is_stuck || pst_context_destroy(world->context) != PST_OK) pst_context_abandon(world->context);
    world->context = NULL;
    pst_compat_forget_all(world);
    /* MPI is in the middle of deleting the attributes of MPI_COMM_SELF, and comes to that scope next. */
    if (world->comm == MPI_COMM_WORLD) pst_compat_scope_unset(MPI_COMM_WORLD);
    else PMPI_Comm_free(&world->comm);
    pst_compat_scopes_close();
    pst_compat_world_release(world);
}

void pst_compat_world_release(pst_compat_world *world) {
    if (--world->holders == 0) free(world);
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF, the newest first. So this runs after the
 * program's callbacks, which may still use requests, and before the core's, which closes contexts. */
static int close_initial_world(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    pst_compat_world_close(pst_compat_initial_world);
    pst_compat_initial_world = NULL;
    return MPI_SUCCESS;
}

static int open_initial_world(const char *call) {
    int level, key;
    PMPI_Query_thread(&level);
    int code = pst_compat_world_open(MPI_COMM_WORLD, level, call, &pst_compat_initial_world);
    if (code == MPI_SUCCESS) code = pst_compat_scope_set(MPI_COMM_WORLD, pst_compat_initial_world, 1, call);
    if (code == MPI_SUCCESS) code = pst_compat_scope_set(MPI_COMM_SELF, pst_compat_initial_world, 2, call);
    if (code == MPI_SUCCESS)
        code = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_initial_world, &key, NULL);
    if (code == MPI_SUCCESS) code = PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return code == MPI_SUCCESS ? PMPI_Comm_free_keyval(&key) : code;
}

/* An MPI may build one of these calls on the other, and so come back here. */
static int started(int code, const char *call) {
    return code == MPI_SUCCESS && !pst_compat_initial_world ? open_initial_world(call) : code;
}

DEFINE(Init, int *argc, char ***argv) { return started(NEXT(Init)(argc, argv), "MPI_Init"); }

DEFINE(Init_thread, int *argc, char ***argv, int required, int *provided) {
    return started(NEXT(Init_thread)(argc, argv, required, provided), "MPI_Init_thread");
}
