/* Worlds for the communicators that MPI 4's sessions make.
 *
 * Starting a session is local, so a world is opened with the first communicator over its group.
 * MPI does not say which session a group came from. A world is therefore closed with the last of the
 * sessions that were open when it was last given a communicator, since its own is among those. */
#include "compat.h"

#ifdef COMPAT_HAS_SESSIONS

/* Both lists have the oldest first. */
typedef struct open_session {
    MPI_Session handle;
    uint64_t number;
    struct open_session *next;
} open_session;

typedef struct open_world {
    pst_compat_world *world;
    /* The same on all of its ranks. */
    int64_t name;
    uint64_t newest_session;
    struct open_world *next;
} open_world;

static open_session *sessions;
static open_world *worlds;
static uint64_t session_count;
static int64_t world_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

DEFINE(Session_init, MPI_Info info, MPI_Errhandler handler, MPI_Session *handle) {
    int code = NEXT(Session_init)(info, handler, handle);
    if (code != MPI_SUCCESS) return code;
    open_session *session = malloc(sizeof *session), **last = &sessions;
    if (!session) {
        PMPI_Session_call_errhandler(*handle, MPI_ERR_NO_MEM);
        NEXT(Session_finalize)(handle);
        return MPI_ERR_NO_MEM;
    }
    pthread_mutex_lock(&mutex);
    *session = (open_session){*handle, ++session_count, NULL};
    while (*last) last = &(*last)->next;
    *last = session;
    pthread_mutex_unlock(&mutex);
    return code;
}

/* Unlinks the oldest world that no open session can be using. */
static open_world *take_unused_world(void) {
    pthread_mutex_lock(&mutex);
    open_world **link = &worlds;
    while (*link && sessions && sessions->number <= (*link)->newest_session) link = &(*link)->next;
    open_world *unused = *link;
    if (unused) *link = unused->next;
    pthread_mutex_unlock(&mutex);
    return unused;
}

DEFINE(Session_finalize, MPI_Session *handle) {
    pthread_mutex_lock(&mutex);
    open_session **link = &sessions;
    while (*link && (!handle || (*link)->handle != *handle)) link = &(*link)->next;
    open_session *session = *link;
    if (session) *link = session->next;
    pthread_mutex_unlock(&mutex);
    free(session);
    for (open_world *unused; (unused = take_unused_world()); free(unused)) pst_compat_world_close(unused->world);
    return NEXT(Session_finalize)(handle);
}

/* With the mutex held. A world over the same processes, which is then kept for the open sessions. */
static open_world *find_world(MPI_Comm comm) {
    int likeness = MPI_UNEQUAL;
    open_world *found = worlds;
    while (found && (PMPI_Comm_compare(comm, found->world->comm, &likeness), likeness == MPI_UNEQUAL))
        found = found->next;
    if (found) found->newest_session = session_count;
    return found;
}

static int thread_level(MPI_Session session) {
    MPI_Info info;
    char level[32] = "";
    int size = sizeof level, is_there = 0;
    if (PMPI_Session_get_info(session, &info) != MPI_SUCCESS) return MPI_THREAD_FUNNELED;
    PMPI_Info_get_string(info, "thread_level", &size, level, &is_there);
    PMPI_Info_free(&info);
    return strcmp(level, "MPI_THREAD_SERIALIZED") == 0 ? MPI_THREAD_SERIALIZED : MPI_THREAD_FUNNELED;
}

static int add_world(MPI_Comm comm, open_world *added, int level, const char *call) {
    MPI_Comm own;
    int code = PMPI_Comm_dup(comm, &own);
    if (code != MPI_SUCCESS) return code;
    code = pst_compat_world_open(own, level, call, &added->world);
    if (code != MPI_SUCCESS) return PMPI_Comm_free(&own), code;
    pthread_mutex_lock(&mutex);
    open_world **last = &worlds;
    while (*last) last = &(*last)->next;
    added->newest_session = session_count;
    *last = added;
    pthread_mutex_unlock(&mutex);
    return code;
}

static int give_scope(MPI_Comm comm, const char *call) {
    open_world *added = calloc(1, sizeof *added);
    pthread_mutex_lock(&mutex);
    open_world *found = sessions ? find_world(comm) : NULL;
    int level = sessions ? thread_level(sessions->handle) : MPI_THREAD_FUNNELED;
    int64_t name = found ? found->name : 0;
    /* Threads may make communicators at once, so the ranks check that they have found the same world. */
    enum { NO_SESSION, NO_MEMORY, HIGHEST, LOWEST, NEW_NAME, FACTS };
    int64_t facts[FACTS] = {!sessions, !added, name, -name, ++world_count};
    pthread_mutex_unlock(&mutex);
    int code = PMPI_Allreduce(MPI_IN_PLACE, facts, FACTS, MPI_INT64_T, MPI_MAX, comm);
    if (code == MPI_SUCCESS && facts[NO_MEMORY]) code = pst_compat_raise(comm, MPI_ERR_NO_MEM, call, "out of memory");
    if (code != MPI_SUCCESS || facts[NO_SESSION]) {
        free(added);
        return code == MPI_SUCCESS ? pst_compat_scope_in_initial_world(comm, call) : code;
    }
    if (!found || facts[HIGHEST] != -facts[LOWEST]) {
        added->name = facts[NEW_NAME];
        code = add_world(comm, added, level, call);
        found = added;
    }
    if (code != MPI_SUCCESS || found != added) free(added);
    return code == MPI_SUCCESS ? pst_compat_scope_agree(comm, found->world, call) : code;
}

DEFINE(Comm_create_from_group, MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler,
       MPI_Comm *made) {
    int code = NEXT(Comm_create_from_group)(group, tag, info, handler, made);
    if (code != MPI_SUCCESS || *made == MPI_COMM_NULL || pst_compat_is_opening) return code;
    return give_scope(*made, "MPI_Comm_create_from_group");
}

#endif
