// Postillion: the communication layer for time-stepped parallel simulators. C99 and C++11.
// scripts/header generates this file from src/capi. Change it there.
//
// These conventions hold for every call. A call's own comment says only what is its own.
//
// Statuses. A call that can fail returns a pst_status: PST_OK, or a PST_ERROR_ value that
// pst_last_error() explains. A refused call changes nothing, and its handles stay usable. Work that
// is still in progress is never an error. The library never ends the process.
//
// MPI. The host initialises and finalises MPI 3.1 or later, at MPI_THREAD_FUNNELED or above if it
// has threads. A context works on a duplicate of its communicator. Every rank of the context makes
// the calls marked "collective", in the same order.
//
// Ownership. What a create or init call makes, and any pst_values, is the caller's until it passes
// it to the matching destroy call, children before their context. What an open call returns belongs
// to its postmaster. Data and strings passed in are copied or finished with when the call returns,
// except a channel's buffer and a callback's `user` pointer. Memory and strings handed out are the
// library's, and last as long as the call's comment says.
//
// NULL. A NULL handle or result pointer gives PST_ERROR_ARGUMENT, unless the call allows it. Data
// may be NULL when its size is 0. Any other pointer must be valid: a handle that has been
// destroyed, or a buffer shorter than its size, cannot be detected.
//
// Callbacks. Handlers and getters return 0 for success. They must return: no longjmp, and no C++
// exception may leave them. They run on the calling thread, and only in pst_poll and in calls that
// wait. What they are passed is valid until they return.
//
// Threads. One thread at a time calls the library for one context, and MPI's thread level must
// allow that thread to call MPI. The exceptions: each lane, with its writers, may be used by a
// thread of its own, and any thread may read a stream, or mark and test partitions.
//
// Structs that the library fills in grow only at the end.

#ifndef POSTILLION_H
#define POSTILLION_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <mpi.h>

#include "postillion/mpi_abi.h"

// The version of this header. pst_version() gives the library's, in the form of PST_VERSION.
#define PST_VERSION_MAJOR 0
#define PST_VERSION_MINOR 1
#define PST_VERSION_PATCH 0
#define PST_VERSION (PST_VERSION_MAJOR * 10000 + PST_VERSION_MINOR * 100 + PST_VERSION_PATCH)

// Prints the texts alone, byte for byte, without a `COMM.RANK = r` line above each.
#define PST_PRINT_QUIET 1

// A rank's share of a job: a duplicate of a communicator, and the transports over it.
typedef struct pst_context pst_context;

// `PST_OK`, or one of the `PST_ERROR_` values, which `pst_last_error` explains.
typedef int32_t pst_status;

// The call did what it says.
#define PST_OK 0

// An argument is NULL, out of range or otherwise wrong.
#define PST_ERROR_ARGUMENT 1

// The call is not allowed at this moment.
#define PST_ERROR_STATE 2

// A setting has an unknown name or a bad value.
#define PST_ERROR_SETTING 3

// A limit of size, depth or count was reached, or memory ran out.
#define PST_ERROR_LIMIT 4

// A result is larger than the room given for it.
#define PST_ERROR_TRUNCATED 5

// A handler or getter failed, or is not registered.
#define PST_ERROR_HANDLER 6

// Ranks disagree on something that must agree.
#define PST_ERROR_MISMATCH 7

// A wait lasted longer than the `timeout` setting.
#define PST_ERROR_TIMEOUT 8

// MPI reported an error. The message carries its text.
#define PST_ERROR_MPI 9

// A fault in Postillion itself.
#define PST_ERROR_INTERNAL 10

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a context on a duplicate of the intracommunicator `comm`. Collective: if it fails on one
// rank, it fails on all. `settings` holds `name=value` pairs, or is NULL.
pst_status pst_context_create(MPI_Comm comm, const char *settings, pst_context **out);

// `pst_context_create` for a communicator's Fortran handle, which is also what mpi4py's `py2f` gives.
pst_status pst_context_create_fortran(MPI_Fint comm,
                                      const char *settings,
                                      pst_context **out);

// Frees a context whose postmasters and channels have been destroyed. Collective.
pst_status pst_context_destroy(pst_context *context);

// Frees a context without waiting for other ranks, as when one rank unwinds alone. It is also safe
// after `MPI_Finalize`. Ranks that would wait for this one get `PST_ERROR_STATE`.
//
// Its postmasters and channels then refuse every call but their destroy, which frees them at once.
pst_status pst_context_abandon(pst_context *context);

// This process's rank, or -1 for NULL.
int pst_rank(const pst_context *context);

// The number of ranks, or -1 for NULL.
int pst_size(const pst_context *context);

// Makes progress and serves the requests that have arrived, without waiting.
pst_status pst_poll(pst_context *context);

// Waits until it has served some requests, or for `seconds`, and sleeps while there are none.
// `seconds` may be `INFINITY`. `served`, which may be NULL, gets their number: 0 if time ran out.
pst_status pst_serve(pst_context *context, double seconds, size_t *served);

// This thread's last failure, or "" before its first. Valid until its next one.
const char *pst_last_error(void);

// The rank that writes ordered output, which the `io_rank` setting chooses, or -1 for NULL.
int pst_io_rank(const pst_context *context);

// Prints the `text` of each of `ranks`, in that order, on the I/O rank's stdout, and flushes it.
// `ranks == NULL` means every rank. Each text stands under `COMM.RANK = r` and ends its line,
// unless `flags` is `PST_PRINT_QUIET`. A rank that is not listed may pass a NULL text.
//
// Collective, with the same list and flags on every rank. If it fails on one, it fails on all.
pst_status pst_print(pst_context *context,
                     const char *text,
                     const int *ranks,
                     int rank_count,
                     uint32_t flags);

// As `pst_print`, for `size` bytes of any kind, to the I/O rank's `file`. Other ranks' `file` is
// ignored. Collective.
pst_status pst_write(pst_context *context,
                     FILE *file,
                     const char *text,
                     size_t size,
                     const int *ranks,
                     int rank_count,
                     uint32_t flags);

// Prints a line with the host, the rank and the size for every rank, in rank order, on the I/O
// rank's stdout. Collective.
pst_status pst_hostinfo(pst_context *context);

// As `pst_hostinfo`, to the I/O rank's `file`. Collective.
pst_status pst_write_hostinfo(pst_context *context, FILE *file);

// The library's version, as major * 10000 + minor * 100 + patch.
uint32_t pst_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// Makes a program that creates a context depend on PST_MPI_MARK: see postillion/mpi_abi.h.
static inline pst_status pst_context_create_with_this_mpi(MPI_Comm comm, const char *settings,
                                                          pst_context **out) {
    PST_MPI_MARK();
    return pst_context_create(comm, settings, out);
}
#define pst_context_create pst_context_create_with_this_mpi

#include "postillion/printf.h"

#endif  // POSTILLION_H
