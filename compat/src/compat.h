/* What the files of the compatibility library share. */
#ifndef POSTILLION_COMPAT_H
#define POSTILLION_COMPAT_H

#include <postillion.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

/* Defines a call whose parameters are const in some MPIs and not in others. It gets its name from the
 * assembler, so it need not agree with mpi.h. */
#define DEFINE(name, ...)                                                                          \
    EXPORT int compat_##name(__VA_ARGS__) __asm__(#name);                                          \
    int compat_##name(__VA_ARGS__)

/* runtime.c */

/* Over MPI_COMM_WORLD, from MPI_Init to MPI_Finalize. Otherwise NULL. */
extern pst_context *compat_context;

/* Whether this thread, inside an MPI call, may use MPI although the core takes it for a worker. */
bool compat_must_poll(void);
/* The MPI error class for a status. `argument` is the class for PST_ERROR_ARGUMENT. */
int compat_class(pst_status status, int argument);
/* Calls the communicator's error handler, and returns `code` if that does. */
int compat_raise(MPI_Comm comm, int code, const char *call, const char *why);

/* communicators.c */

/* An intracommunicator's identity, which its requests keep even after it has been freed. */
typedef struct compat_scope {
    uint64_t id;
    uint64_t duplicates;
    atomic_int holders;
    /* MPI_COMM_NULL once freed. `handler` is then the one that it had. */
    MPI_Comm comm;
    MPI_Errhandler handler;
} compat_scope;

int compat_scopes_open(void);
void compat_scopes_close(void);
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
    compat_state state;
    bool sends;
    int peer, tag;
    MPI_Count bytes;
    compat_scope *scope;
    /* A complete round's MPI error code, and its text if it has one. */
    int error;
    char *why;
    /* A Finepoints sender's, else NULL. One block of memory. */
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
pst_status compat_poll_context(void);
/* Frees the handle now, and the request once it has no round in flight. */
int compat_free(compat_request *request, MPI_Request *handle);
/* Tests the rounds in flight, frees every request that has none, and says whether any is left. */
bool compat_free_all(void);
/* Frees the rest, once the context has been abandoned. */
void compat_forget_all(void);

/* NULL for an ordinary request. A program that has no partitioned one pays a single load. */
static inline compat_request *compat_find(MPI_Request handle) {
    bool any = atomic_load_explicit(&compat_request_count, memory_order_relaxed) > 0;
    return any ? compat_look_up(handle) : NULL;
}

/* partitioned.c */

/* Raises the error for a request that is not a partitioned one. */
int compat_refuse(const char *call);

/* completion.c */

int compat_start(compat_request *request, const char *call);
/* Moves an active request along, and says whether it is still active. */
bool compat_poll(compat_request *request);
int compat_wait(compat_request *request, MPI_Status *status, const char *call);

/* finepoints.c */

/* Sets a sender's tally up for the round that has just started. */
pst_status compat_tally_restart(compat_request *request);

#endif
