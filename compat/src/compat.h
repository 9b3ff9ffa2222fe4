/* What the files of the compatibility library share. */
#ifndef POSTILLION_COMPAT_H
#define POSTILLION_COMPAT_H

#include <postillion.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

/* Open MPI 5 has MPI 4's calls, although it says that it is MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define COMPAT_HAS_SESSIONS
#endif

/* DEFINE(Wait, ...) takes the place of the MPI's own call, under both of its names. So a profiler in
 * front, or a Fortran binding, reaches it through PMPI_Wait. NEXT(Wait) is the MPI's own.
 *
 * The names come from the assembler, since some parameters are const in one MPI and not in another. */
#ifndef COMPAT_STATIC_MPI
#define DEFINE(name, ...)                                                                          \
    EXPORT int compat_##name(__VA_ARGS__) __asm__("PMPI_" #name);                                  \
    EXPORT int compat_public_##name(__VA_ARGS__) __asm__("MPI_" #name)                             \
        __attribute__((weak, alias("PMPI_" #name)));                                               \
    int compat_##name(__VA_ARGS__)
#define NEXT(name)                                                                                 \
    (__extension__({                                                                               \
        static void *_Atomic known;                                                                \
        void *next = atomic_load_explicit(&known, memory_order_relaxed);                           \
        (__typeof__(&PMPI_##name))(next ? next : (known = compat_find_next("PMPI_" #name)));       \
    }))
void *compat_find_next(const char *name);
#else
/* A static MPI's PMPI_ names cannot be defined twice. */
#define DEFINE(name, ...)                                                                          \
    EXPORT int compat_##name(__VA_ARGS__) __asm__("MPI_" #name);                                   \
    int compat_##name(__VA_ARGS__)
#define NEXT(name) PMPI_##name
#endif

/* worlds.c */

/* Processes that share a context: MPI_COMM_WORLD, or the group of a communicator made in a session. */
typedef struct compat_world {
    /* NULL once closed. */
    pst_context *context;
    /* MPI_COMM_WORLD, or a duplicate of our own. */
    MPI_Comm comm;
    pthread_t main_thread;
    bool is_serialized;
    /* Itself while it is open, and each of its scopes. */
    atomic_int holders;
} compat_world;

/* From MPI_Init to MPI_Finalize. Otherwise NULL. */
extern compat_world *compat_initial_world;
/* Whether this thread is making a context, whose own communicators need no scope. */
extern _Thread_local bool compat_is_opening;

/* Both are collective. */
int compat_world_open(MPI_Comm comm, int thread_level, const char *call, compat_world **out);
void compat_world_close(compat_world *world);
void compat_world_release(compat_world *world);
/* Whether this thread, inside an MPI call, may use MPI although the core takes it for a worker. */
bool compat_must_poll(const compat_world *world);

/* errors.c */

/* The MPI error class for a status. `argument` is the class for PST_ERROR_ARGUMENT. */
int compat_class(pst_status status, int argument);
/* Calls the communicator's error handler, and returns `code` if that does. */
int compat_raise(MPI_Comm comm, int code, const char *call, const char *why);
/* The same, for an error that belongs to no communicator. */
int compat_raise_anywhere(int code, const char *call, const char *why);
/* The same, for a program whose calls pass this library by. The code's string names the cause. */
int compat_raise_bypass(MPI_Comm comm, const char *call);
/* Raises the error for a request that is not a partitioned one. */
int compat_refuse(const char *call);

/* communicators.c */

/* An intracommunicator's identity, which its requests keep even after it has been freed. */
typedef struct compat_scope {
    compat_world *world;
    uint64_t id;
    uint64_t duplicates;
    atomic_int holders;
    /* MPI_COMM_NULL once freed. `handler` is then the one that it had. */
    MPI_Comm comm;
    MPI_Errhandler handler;
} compat_scope;

int compat_scopes_open(void);
void compat_scopes_close(void);
int compat_scope_set(MPI_Comm comm, compat_world *world, uint64_t id, const char *call);
/* Gives a new communicator a scope. Collective. */
int compat_scope_agree(MPI_Comm comm, compat_world *world, const char *call);
/* The same in the initial world, if there is one and it has all of the communicator's processes. */
int compat_scope_in_initial_world(MPI_Comm comm, const char *call);
void compat_scope_unset(MPI_Comm comm);
/* NULL if `comm` has none. */
compat_scope *compat_scope_of(MPI_Comm comm);
void compat_scope_release(compat_scope *scope);
int compat_scope_raise(compat_scope *scope, int code, const char *call, const char *why);

/* requests.c */

typedef enum compat_state {
    COMPAT_INACTIVE,
    COMPAT_ACTIVE,
    /* The channel's round has ended, but no wait or test has said so yet. */
    COMPAT_COMPLETE
} compat_state;

typedef struct compat_request {
    pst_channel *channel;
    /* MPI_REQUEST_NULL once freed. */
    MPI_Request handle;
    compat_state state;
    bool sends;
    int peer, tag;
    MPI_Count bytes;
    compat_scope *scope;
    /* A complete round's MPI error code, and its text if it has one. */
    int error;
    char *why;
    /* A Finepoints sender's, else NULL. One block of memory, which has the channel's buffer too. */
    struct compat_tally *tally;
    /* The list of all requests, or else of those that were freed with a round in flight. */
    struct compat_request *next, **link;
} compat_request;

typedef struct compat_init {
    const char *call;
    bool sends;
    const void *buffer;
    int partitions;
    MPI_Count count, total_count;
    MPI_Datatype datatype;
    int peer, tag;
    MPI_Comm comm;
} compat_init;

extern atomic_long compat_request_count;

int compat_create(const compat_init *init, MPI_Request *handle);
compat_request *compat_look_up(MPI_Request handle);
/* Moves every channel's data. The thread must be free to call MPI. */
pst_status compat_poll_world(compat_world *world);
/* Frees the handle now, and the request once it has no round in flight. */
int compat_free(compat_request *request, MPI_Request *handle);
/* Tests a world's rounds in flight, frees every request that has none, and says whether any is left. */
bool compat_free_all(compat_world *world);
/* Frees the rest, once the context has been abandoned. */
void compat_forget_all(compat_world *world);

/* NULL for an ordinary request. A program that has no partitioned one pays a single load. */
static inline compat_request *compat_find(MPI_Request handle) {
    bool any = atomic_load_explicit(&compat_request_count, memory_order_relaxed) > 0;
    return any ? compat_look_up(handle) : NULL;
}

/* completion.c */

int compat_start(compat_request *request, const char *call);
/* Moves an active request along, and says whether it is still active. */
bool compat_poll(compat_request *request);
int compat_wait(compat_request *request, MPI_Status *status, const char *call);

/* finepoints.c */

/* Sets a sender's tally up for the round that has just started. */
pst_status compat_tally_restart(compat_request *request);

#endif
