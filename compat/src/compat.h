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
    EXPORT int pst_compat_##name(__VA_ARGS__) __asm__("PMPI_" #name);                                  \
    EXPORT int pst_compat_public_##name(__VA_ARGS__) __asm__("MPI_" #name)                             \
        __attribute__((weak, alias("PMPI_" #name)));                                               \
    int pst_compat_##name(__VA_ARGS__)
#define NEXT(name)                                                                                 \
    (__extension__({                                                                               \
        static void *_Atomic known;                                                                \
        void *next = atomic_load_explicit(&known, memory_order_relaxed);                           \
        (__typeof__(&PMPI_##name))(next ? next : (known = pst_compat_find_next("PMPI_" #name)));       \
    }))
void *pst_compat_find_next(const char *name);
#else
/* A static MPI's PMPI_ names cannot be defined twice. */
#define DEFINE(name, ...)                                                                          \
    EXPORT int pst_compat_##name(__VA_ARGS__) __asm__("MPI_" #name);                                   \
    int pst_compat_##name(__VA_ARGS__)
#define NEXT(name) PMPI_##name
#endif

/* worlds.c */

/* Processes that share a context: MPI_COMM_WORLD, or the group of a communicator made in a session. */
typedef struct pst_compat_world {
    /* NULL once closed. */
    pst_context *context;
    /* MPI_COMM_WORLD, or a duplicate of our own. */
    MPI_Comm comm;
    pthread_t main_thread;
    bool is_serialized;
    /* Itself while it is open, and each of its scopes. */
    atomic_int holders;
} pst_compat_world;

/* From MPI_Init to MPI_Finalize. Otherwise NULL. */
extern pst_compat_world *pst_compat_initial_world;
/* Whether this thread is making a context, whose own communicators need no scope. */
extern _Thread_local bool pst_compat_is_opening;

/* Both are collective. */
int pst_compat_world_open(MPI_Comm comm, int thread_level, const char *call, pst_compat_world **out);
void pst_compat_world_close(pst_compat_world *world);
void pst_compat_world_release(pst_compat_world *world);
/* Whether this thread, inside an MPI call, may use MPI although the core takes it for a worker. */
bool pst_compat_must_poll(const pst_compat_world *world);

/* errors.c */

/* The MPI error class for a status. `argument` is the class for PST_ERROR_ARGUMENT. */
int pst_compat_class(pst_status status, int argument);
/* Calls the communicator's error handler, and returns `code` if that does. */
int pst_compat_raise(MPI_Comm comm, int code, const char *call, const char *why);
/* The same, for an error that belongs to no communicator. */
int pst_compat_raise_anywhere(int code, const char *call, const char *why);
/* The same, for a program whose calls pass this library by. The code's string names the cause. */
int pst_compat_raise_bypass(MPI_Comm comm, const char *call);
/* Raises the error for a request that is not a partitioned one. */
int pst_compat_refuse(const char *call);

/* communicators.c */

/* An intracommunicator's identity, which its requests keep even after it has been freed. */
typedef struct pst_compat_scope {
    pst_compat_world *world;
    uint64_t id;
    uint64_t duplicates;
    atomic_int holders;
    /* MPI_COMM_NULL once freed. `handler` is then the one that it had. */
    MPI_Comm comm;
    MPI_Errhandler handler;
} pst_compat_scope;

int pst_compat_scopes_open(void);
void pst_compat_scopes_close(void);
int pst_compat_scope_set(MPI_Comm comm, pst_compat_world *world, uint64_t id, const char *call);
/* Gives a new communicator a scope. Collective. */
int pst_compat_scope_agree(MPI_Comm comm, pst_compat_world *world, const char *call);
/* The same in the initial world, if there is one and it has all of the communicator's processes. */
int pst_compat_scope_in_initial_world(MPI_Comm comm, const char *call);
void pst_compat_scope_unset(MPI_Comm comm);
/* NULL if `comm` has none. */
pst_compat_scope *pst_compat_scope_of(MPI_Comm comm);
void pst_compat_scope_release(pst_compat_scope *scope);
int pst_compat_scope_raise(pst_compat_scope *scope, int code, const char *call, const char *why);

/* requests.c */

typedef enum pst_compat_state {
    COMPAT_INACTIVE,
    COMPAT_ACTIVE,
    /* The channel's round has ended, but no wait or test has said so yet. */
    COMPAT_COMPLETE
} pst_compat_state;

typedef struct pst_compat_request {
    pst_channel *channel;
    /* MPI_REQUEST_NULL once freed. */
    MPI_Request handle;
    pst_compat_state state;
    bool sends;
    int peer, tag;
    MPI_Count bytes;
    pst_compat_scope *scope;
    /* A complete round's MPI error code, and its text if it has one. */
    int error;
    char *why;
    /* A Finepoints sender's, else NULL. One block of memory, which has the channel's buffer too. */
    struct pst_compat_tally *tally;
    /* The list of all requests, or else of those that were freed with a round in flight. */
    struct pst_compat_request *next, **link;
} pst_compat_request;

typedef struct pst_compat_init {
    const char *call;
    bool sends;
    const void *buffer;
    int partitions;
    MPI_Count count, total_count;
    MPI_Datatype datatype;
    int peer, tag;
    MPI_Comm comm;
} pst_compat_init;

extern atomic_long pst_compat_request_count;

int pst_compat_create(const pst_compat_init *init, MPI_Request *handle);
pst_compat_request *pst_compat_look_up(MPI_Request handle);
/* Moves every channel's data. The thread must be free to call MPI. */
pst_status pst_compat_poll_world(pst_compat_world *world);
/* Frees the handle now, and the request once it has no round in flight. */
int pst_compat_free(pst_compat_request *request, MPI_Request *handle);
/* Tests a world's rounds in flight, frees every request that has none, and says whether any is left. */
bool pst_compat_free_all(pst_compat_world *world);
/* Frees the rest, once the context has been abandoned. */
void pst_compat_forget_all(pst_compat_world *world);

/* NULL for an ordinary request. A program that has no partitioned one pays a single load. */
static inline pst_compat_request *pst_compat_find(MPI_Request handle) {
    bool any = atomic_load_explicit(&pst_compat_request_count, memory_order_relaxed) > 0;
    return any ? pst_compat_look_up(handle) : NULL;
}

/* completion.c */

int pst_compat_start(pst_compat_request *request, const char *call);
/* Moves an active request along, and says whether it is still active. */
bool pst_compat_poll(pst_compat_request *request);
int pst_compat_wait(pst_compat_request *request, MPI_Status *status, const char *call);

/* finepoints.c */

/* Sets a sender's tally up for the round that has just started. */
pst_status pst_compat_tally_restart(pst_compat_request *request);

#endif
