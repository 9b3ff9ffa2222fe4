/* Gives every intracommunicator an id when it is made, which is the scope of its channels. */
#include "compat.h"

static int key = MPI_KEYVAL_INVALID;
static int key_users;
static pthread_mutex_t key_mutex = PTHREAD_MUTEX_INITIALIZER;

static pst_compat_scope *new_scope(pst_compat_world *world, uint64_t id, MPI_Comm comm) {
    pst_compat_scope *scope = malloc(sizeof *scope);
    if (!scope) return NULL;
    *scope = (pst_compat_scope){world, id, 0, 1, comm, MPI_ERRHANDLER_NULL};
    world->holders++;
    return scope;
}

/* A duplicate's id needs no message, since all ranks duplicate a communicator in the same order.
 * That is what MPI_Comm_idup needs. The mixer is SplitMix64's. */
static int duplicate_scope(MPI_Comm comm, int keyval, void *extra, void *value, void *copy,
                           int *is_copied) {
    (void)comm, (void)keyval, (void)extra;
    pst_compat_scope *parent = value;
    uint64_t id = parent->id * 0xd1342543de82ef95u + ++parent->duplicates * 0x9e3779b97f4a7c15u;
    id = (id ^ id >> 30) * 0xbf58476d1ce4e5b9u;
    id = (id ^ id >> 27) * 0x94d049bb133111ebu;
    pst_compat_scope *child = new_scope(parent->world, (id ^ id >> 31) | UINT64_C(1) << 63, MPI_COMM_NULL);
    *(pst_compat_scope **)copy = child;
    *is_copied = child != NULL;
    return child ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static int delete_scope(MPI_Comm comm, int keyval, void *value, void *extra) {
    (void)keyval, (void)extra;
    pst_compat_scope *scope = value;
    if (scope->holders > 1) PMPI_Comm_get_errhandler(comm, &scope->handler);
    scope->comm = MPI_COMM_NULL;
    pst_compat_scope_release(scope);
    return MPI_SUCCESS;
}

void pst_compat_scope_release(pst_compat_scope *scope) {
    if (--scope->holders > 0) return;
    if (scope->handler != MPI_ERRHANDLER_NULL) PMPI_Errhandler_free(&scope->handler);
    pst_compat_world_release(scope->world);
    free(scope);
}

pst_compat_scope *pst_compat_scope_of(MPI_Comm comm) {
    pst_compat_scope *scope;
    int found = 0;
    if (key == MPI_KEYVAL_INVALID) return NULL;
    if (PMPI_Comm_get_attr(comm, key, &scope, &found) != MPI_SUCCESS || !found) return NULL;
    if (!scope->world->context) return NULL;
    /* A duplicate has no handle yet when its scope is made. */
    if (scope->comm == MPI_COMM_NULL) scope->comm = comm;
    return scope;
}

int pst_compat_scope_raise(pst_compat_scope *scope, int code, const char *call, const char *why) {
    MPI_Comm stand_in;
    if (scope->comm != MPI_COMM_NULL) return pst_compat_raise(scope->comm, code, call, why);
    if (scope->world != pst_compat_initial_world) {
        /* A session has no MPI_COMM_SELF, so the world's own communicator stands in. */
        PMPI_Comm_set_errhandler(scope->world->comm, scope->handler);
        pst_compat_raise(scope->world->comm, code, call, why);
    } else if (PMPI_Comm_dup(MPI_COMM_SELF, &stand_in) == MPI_SUCCESS) {
        PMPI_Comm_set_errhandler(stand_in, scope->handler);
        pst_compat_raise(stand_in, code, call, why);
        PMPI_Comm_free(&stand_in);
    }
    return code;
}

int pst_compat_scope_set(MPI_Comm comm, pst_compat_world *world, uint64_t id, const char *call) {
    pst_compat_scope *scope = new_scope(world, id, comm);
    if (!scope) return pst_compat_raise(comm, MPI_ERR_NO_MEM, call, "out of memory");
    return PMPI_Comm_set_attr(comm, key, scope);
}

void pst_compat_scope_unset(MPI_Comm comm) { PMPI_Comm_delete_attr(comm, key); }

int pst_compat_scopes_open(void) {
    pthread_mutex_lock(&key_mutex);
    int code = key_users ? MPI_SUCCESS : PMPI_Comm_create_keyval(duplicate_scope, delete_scope, &key, NULL);
    key_users += code == MPI_SUCCESS;
    pthread_mutex_unlock(&key_mutex);
    return code;
}

void pst_compat_scopes_close(void) {
    pthread_mutex_lock(&key_mutex);
    if (--key_users == 0) PMPI_Comm_free_keyval(&key);
    pthread_mutex_unlock(&key_mutex);
}

/* Processes of another job are not in the context, and may not run this library. */
static bool is_within_world(MPI_Comm comm) {
    MPI_Group group, world, strangers;
    int is_inter, count;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter) return false;
    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_difference(group, world, &strangers);
    PMPI_Group_size(strangers, &count);
    if (strangers != MPI_GROUP_EMPTY) PMPI_Group_free(&strangers);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return count == 0;
}

/* Any other new communicator takes its id from its first rank, which counts those that it names. */
int pst_compat_scope_agree(MPI_Comm comm, pst_compat_world *world, const char *call) {
    static atomic_uint count;
    uint64_t id = ((uint64_t)pst_rank(world->context) + 1) << 32 | count++;
    int code = PMPI_Bcast(&id, 1, MPI_UINT64_T, 0, comm);
    return code == MPI_SUCCESS ? pst_compat_scope_set(comm, world, id, call) : code;
}

int pst_compat_scope_in_initial_world(MPI_Comm comm, const char *call) {
    if (!pst_compat_initial_world || !is_within_world(comm)) return MPI_SUCCESS;
    return pst_compat_scope_agree(comm, pst_compat_initial_world, call);
}

static int name(int code, MPI_Comm parent, const MPI_Comm *made, const char *call) {
    if (code != MPI_SUCCESS || pst_compat_is_opening || *made == MPI_COMM_NULL) return code;
    pst_compat_scope *scope = pst_compat_scope_of(parent);
    return scope ? pst_compat_scope_agree(*made, scope->world, call)
                 : pst_compat_scope_in_initial_world(*made, call);
}

/* Defines MPI_`call`, which makes a communicator out of `comm`. */
#define LIST(...) __VA_ARGS__
#define CONSTRUCTOR(call, parameters, arguments)                                                   \
    DEFINE(call, LIST parameters, MPI_Comm *made) {                                                \
        return name(NEXT(call)(LIST arguments, made), comm, made, "MPI_" #call);                   \
    }

CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group), (comm, group))
CONSTRUCTOR(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), (comm, group, tag))
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int order), (comm, color, order))
CONSTRUCTOR(Comm_split_type, (MPI_Comm comm, int type, int order, MPI_Info info),
            (comm, type, order, info))
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high), (comm, high))
CONSTRUCTOR(Cart_create,
            (MPI_Comm comm, int dimensions, const int sizes[], const int periods[], int reorder),
            (comm, dimensions, sizes, periods, reorder))
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[]), (comm, kept))
CONSTRUCTOR(Graph_create,
            (MPI_Comm comm, int nodes, const int ends[], const int edges[], int reorder),
            (comm, nodes, ends, edges, reorder))
CONSTRUCTOR(Dist_graph_create,
            (MPI_Comm comm, int count, const int sources[], const int degrees[],
             const int targets[], const int weights[], MPI_Info info, int reorder),
            (comm, count, sources, degrees, targets, weights, info, reorder))
CONSTRUCTOR(Dist_graph_create_adjacent,
            (MPI_Comm comm, int in, const int sources[], const int in_weights[], int out,
             const int targets[], const int out_weights[], MPI_Info info, int reorder),
            (comm, in, sources, in_weights, out, targets, out_weights, info, reorder))
