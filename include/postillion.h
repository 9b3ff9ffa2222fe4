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
// except a channel's buffer, a halo's arrays and a callback's `user` pointer. Memory and strings
// handed out are the library's, and last as long as the call's comment says.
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

#include "postillion/mpi_abi.h"

// Where a getter puts its items.
typedef struct pst_reply pst_reply;

// The items that a vector get brought, in rank order.
typedef struct pst_values pst_values;

// The region is read, and sent to the rank.
#define PST_HALO_SEND 1

// The region is overwritten with what the rank sends.
#define PST_HALO_RECEIVE 2

// What the rank sends is added to the region. Integers wrap around.
#define PST_HALO_ADD 3

// In place of an array's number: the same region of each of the halo's arrays, in turn.
#define PST_ALL_ARRAYS -1

// Prints the texts alone, byte for byte, without a `COMM.RANK = r` line above each.
#define PST_PRINT_QUIET 1

// Stands for every rank in send, reserve, set, the vector gets, flush and writers. Wherever a rank is
// named, `MPI_PROC_NULL` stands for none: what is sent to it vanishes, and a get from it has no items.
#define PST_ALL_RANKS 2147483647

// Stands for every rank but the caller's.
#define PST_OTHER_RANKS 2147483646

// A message that an exchange delivers.
#define PST_KIND_SEND 0

// A set.
#define PST_KIND_SET 1

// A get.
#define PST_KIND_GET 2

// The least value. Among floating-point values, -0.0 is below 0.0, and a NaN gives NaN.
#define PST_OP_MIN 1

// The greatest value.
#define PST_OP_MAX 2

// The sum. Floating-point values are summed exactly, and rounded once. Integers wrap around,
// except signed ones in `pst_allreduce`.
#define PST_OP_SUM 3

// The bitwise or, for integers.
#define PST_OP_OR 4

// `double`, for `pst_allreduce`.
#define PST_TYPE_DOUBLE 1

// `float`.
#define PST_TYPE_FLOAT 2

// `int32_t`.
#define PST_TYPE_INT32 3

// `int64_t`.
#define PST_TYPE_INT64 4

// `uint32_t`.
#define PST_TYPE_UINT32 5

// `uint64_t`.
#define PST_TYPE_UINT64 6

// How deep handlers may nest by waiting in gets. A get beyond that gives `PST_ERROR_LIMIT`.
#define PST_MAX_DEPTH 512

// The ring's message travels by `MPI_Send` and `MPI_Recv`.
#define PST_VIA_MPI 0

// The ring's message travels as a set, on a postmaster of its own.
#define PST_VIA_POSTMASTER 1

// The ring's message travels as a round of partitioned transfer.
#define PST_VIA_PARTITIONED 2

// The I/O rank tells on stderr how far a long ring timing has come.
#define PST_RING_PROGRESS 1

// Times whole circuits only, and not each hop.
#define PST_RING_NO_HOPS 2

// How many values a step can reduce.
#define PST_REDUCE_SLOTS 16

#define PST_VERSION_MAJOR 0

#define PST_VERSION_MINOR 2

#define PST_VERSION_PATCH 0

// The version of this header. `pst_version` gives the library's.
#define PST_VERSION (((PST_VERSION_MAJOR * 10000) + (PST_VERSION_MINOR * 100)) + PST_VERSION_PATCH)

// One end of a partitioned transfer, used for any number of rounds.
typedef struct pst_channel pst_channel;

// A rank's share of a job: a duplicate of a communicator, and the transports over it.
typedef struct pst_context pst_context;

// Places in the host's arrays that are exchanged with the same neighbours, any number of times.
typedef struct pst_halo pst_halo;

// A send queue that one thread at a time may use, without locks.
typedef struct pst_lane pst_lane;

// Exchanges a step's messages, and serves sets and gets.
typedef struct pst_postmaster pst_postmaster;

// What ring timing found. It does not depend on its context.
typedef struct pst_ring pst_ring;

// A host's components of one kind, and the choice among them.
typedef struct pst_selector pst_selector;

// Items of one size, sent with no header and received as arrays.
typedef struct pst_stream pst_stream;

// `PST_OK`, or one of the `PST_ERROR_` values, which `pst_last_error` explains.
typedef int32_t pst_status;

// What the `_init_with` calls take beyond MPI's arguments. Zeros are the defaults. It grows only at
// the end.
typedef struct pst_channel_options {
    // Channels match only within a scope, so a library can keep its tags apart from the host's.
    uint64_t scope;
    // The elements in the whole buffer, if the last partition has fewer than the others.
    int64_t total_count;
} pst_channel_options;

// A message or request, as its handler sees it. It and its data last until the handler returns.
typedef struct pst_message {
    // The payload, or a get's arguments, aligned to 8 bytes.
    const void *data;
    size_t size;
    // The number that the sender gave, such as an object's id.
    uint64_t target;
    uint32_t handler;
    int32_t source;
    // The step that it was made in, from 0.
    uint64_t step;
    uint32_t lane;
    // `PST_KIND_SEND`, `PST_KIND_SET` or `PST_KIND_GET`.
    uint32_t kind;
} pst_message;

// Handles a message or a set. A message's handler may send, set and get. A set's handler may also
// call collectives, unless one is in progress.
typedef int (*pst_handler_fn)(void *user, const struct pst_message *message);

// The type of `pst_inline_loop`.
typedef int (*pst_inline_loop_fn)(pst_handler_fn function,
                                  void *user,
                                  struct pst_message *message,
                                  size_t stride,
                                  const size_t *last);

// Answers a get with `pst_reply_append`. It may send, set and get.
typedef int (*pst_getter_fn)(void *user, const struct pst_message *message, pst_reply *reply);

// What one rank's postmaster has done since it was made.
typedef struct pst_counters {
    // Exchanges begun. What was sent is counted when its exchange begins.
    uint64_t steps;
    // A broadcast or multicast counts once for each rank that gets it.
    uint64_t messages_sent;
    uint64_t messages_received;
    // The payloads of messages, and stream items.
    uint64_t bytes_sent;
    uint64_t bytes_received;
    uint64_t items_sent;
    uint64_t items_received;
    // Counted once for each rank that they go to.
    uint64_t sets_made;
    uint64_t gets_made;
    uint64_t requests_served;
    // The bytes in all of the context's message buffers now, and the most there have been.
    uint64_t memory;
    uint64_t peak_memory;
    // The time in this postmaster's waits, without about the first microsecond of each.
    double wait_seconds;
} pst_counters;

// Some of this rank's terms of one of the results of `pst_dots`, such as a row of a grid.
typedef struct pst_terms {
    // `count` values.
    const double *x;
    // As many factors for them, or NULL to add the values themselves.
    const double *y;
    size_t count;
    // The index of the result.
    uint32_t result;
} pst_terms;

// Names a get in flight. It is never 0.
typedef uint64_t pst_ticket;

// The times for a message of one size to go around all ranks.
typedef struct pst_circuit {
    size_t bytes;
    uint64_t tests;
    double avg_us;
    double min_us;
    double max_us;
    double median_us;
    double p99_us;
} pst_circuit;

// The link from one rank to the next, timed as half of a round trip.
typedef struct pst_hop {
    int32_t from;
    int32_t to;
    const char *from_host;
    const char *to_host;
    int32_t within_node;
    // Whether it is far slower than others of its kind: within a node, or between nodes.
    int32_t slow;
    double latency_us;
    // 0 if larger messages took no longer.
    double bytes_per_second;
    // Its time over that of a good hop of its kind, and at least 1.
    double slowdown;
} pst_hop;

// Asks a component whether it can run. It offers by storing a priority and a module other than
// NULL, and returning 0. Anything else declines.
typedef int (*pst_query_fn)(void *user, int *priority, void **module);

// A component that offered a module.
typedef struct pst_choice {
    // In lower case.
    const char *name;
    void *module;
    int32_t priority;
} pst_choice;

// Appends to one stream, on one lane, for one recipient. Its fields are for `pst_push` alone.
typedef struct pst_writer {
    uint8_t *next;
    uint8_t *end;
    size_t item_size;
} pst_writer;

// The items that one writer sent to this rank in one step.
typedef struct pst_batch {
    // Aligned to 8 bytes, and read-only.
    const void *items;
    size_t count;
    int32_t source;
    uint32_t lane;
} pst_batch;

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
pst_status pst_context_create(MPI_Comm comm, const char *settings, struct pst_context **out);

// `pst_context_create` for a communicator's Fortran handle, which is also what mpi4py's `py2f` gives.
pst_status pst_context_create_fortran(MPI_Fint comm,
                                      const char *settings,
                                      struct pst_context **out);

// Makes a context of one rank, which needs no `MPI_Init` and outlives `MPI_Finalize`. A build
// without MPI, where `PST_HAS_MPI` is 0, has only these. Derived datatypes need MPI to be running.
//
// `PST_ERROR_SETTING`: a setting is unknown, or its value is not allowed.
pst_status pst_context_create_serial(const char *settings, struct pst_context **out);

// Frees a context whose postmasters, channels and halos have been destroyed. Collective.
pst_status pst_context_destroy(struct pst_context *context);

// Frees a context without waiting for other ranks, as when one rank unwinds alone. It is also safe
// after `MPI_Finalize`. Ranks that would wait for this one get `PST_ERROR_STATE`.
//
// Its postmasters, channels and halos then refuse every call but destroy, which frees them at once.
pst_status pst_context_abandon(struct pst_context *context);

// This process's rank, or -1 for NULL.
int pst_rank(const struct pst_context *context);

// The number of ranks, or -1 for NULL.
int pst_size(const struct pst_context *context);

// Makes progress and serves the requests that have arrived, without waiting.
pst_status pst_poll(struct pst_context *context);

// Waits until it has served some requests, or for `seconds`, and sleeps while there are none.
// `seconds` may be `INFINITY`. `served`, which may be NULL, gets their number: 0 if time ran out.
// With nothing to serve, it gives `PST_ERROR_STATE` once any rank has abandoned the context.
pst_status pst_serve(struct pst_context *context, double seconds, size_t *served);

// This thread's last failure, or "" before its first. Valid until its next one.
const char *pst_last_error(void);

// Makes an empty halo, without a word to any other rank. Declare its arrays, then its regions.
//
// Between two ranks, halos match by `tag`, which is any number from 0, and then in the order of
// their first `pst_halo_begin`.
pst_status pst_halo_create(struct pst_context *context, int tag, struct pst_halo **out);

// Declares the halo's next array, of `items` items. Arrays are numbered from 0, and
// `pst_halo_begin` says where they are. `type` is the `PST_TYPE_` of the numbers that an item is
// made of, and may be 0 if nothing is added to the array.
//
// `PST_ERROR_STATE`: the halo already has a region.
pst_status pst_halo_array(struct pst_halo *halo, size_t items, size_t item_size, uint32_t type);

// Declares a region: `count` items of an array, from item `first` on. `action` is a `PST_HALO_`
// value. `rank` may be the caller's own, or `MPI_PROC_NULL`, for which the region is ignored.
//
// The regions that one rank sends to another with one `tag` are a face, and are joined in the order
// declared. They fill the regions that the other receives or adds from it with that tag, which may
// be cut differently but must have as many bytes.
//
// `PST_ERROR_ARGUMENT`: the region does not lie within the array.
// `PST_ERROR_STATE`: the halo has no array, or has been begun.
pst_status pst_halo_block(struct pst_halo *halo,
                          uint32_t action,
                          int rank,
                          int tag,
                          int array,
                          int64_t first,
                          int64_t count);

// `pst_halo_block` for the items `first + i * strides[0] + j * strides[1] + ...`, with `i` below
// `counts[0]` and so on, for up to 16 `axes`. The last axis runs fastest.
pst_status pst_halo_strided(struct pst_halo *halo,
                            uint32_t action,
                            int rank,
                            int tag,
                            int array,
                            int64_t first,
                            int axes,
                            const int64_t *counts,
                            const int64_t *strides);

// `pst_halo_block` for the items in a list, in its order. An item may be listed more than once.
pst_status pst_halo_indexed(struct pst_halo *halo,
                            uint32_t action,
                            int rank,
                            int tag,
                            int array,
                            const int64_t *indices,
                            size_t count);

// `pst_halo_block` for `count` elements of a datatype, whose buffer is the array from item `first`
// on. The datatype may be freed afterwards.
pst_status pst_halo_datatype(struct pst_halo *halo,
                             uint32_t action,
                             int rank,
                             int tag,
                             int array,
                             int64_t first,
                             int64_t count,
                             MPI_Datatype datatype);

// Begins an exchange, without waiting. `arrays` has the address of each of the halo's `count`
// arrays, which may differ from one exchange to the next. It has read all that it sends when it
// returns, so the host may use every item until `pst_halo_end`.
//
// `PST_ERROR_STATE`: the last exchange has not ended.
pst_status pst_halo_begin(struct pst_halo *halo, void *const *arrays, int count);

// Moves a begun exchange along, and says whether `pst_halo_end` would have to wait no more. It
// writes to no array, and runs no handler.
//
// `PST_ERROR_STATE`: no exchange has begun, or a neighbour has abandoned its context.
// `PST_ERROR_TIMEOUT`: a loop around this call has lasted as long as a wait may.
pst_status pst_halo_test(struct pst_halo *halo, int *done);

// Waits for the neighbours, serving requests meanwhile. Then it fills the regions that receive or
// add, in the order declared. If it fails, it has written nothing.
//
// `PST_ERROR_TIMEOUT`: call it again to go on waiting.
// `PST_ERROR_MISMATCH`: a face has another size at the neighbour. The halo can only be destroyed.
// `PST_ERROR_STATE`: no exchange has begun, or a neighbour has destroyed its halo or given it up.
pst_status pst_halo_end(struct pst_halo *halo);

// Frees a halo, without waiting for its neighbours. What it has sent still arrives.
//
// `PST_ERROR_STATE`: an exchange has begun and not ended.
pst_status pst_halo_destroy(struct pst_halo *halo);

// Queues a copy of `data` on lane 0 for `rank`, whose handler runs in the exchange that ends this
// step. A broadcast is stored once.
//
// `PST_ERROR_ARGUMENT`: `rank` is no declared neighbor. `PST_ERROR_LIMIT`: `max_buffer` or memory is
// used up. The other sends, reserves and multicasts have the same statuses.
pst_status pst_send(struct pst_postmaster *postmaster,
                    int rank,
                    uint32_t handler,
                    uint64_t target,
                    const void *data,
                    size_t size);

// Queues a message on lane 0 without a copy. `*data` is aligned to 8 bytes, and the caller's to fill
// until its next call on that lane or its next exchange.
pst_status pst_reserve(struct pst_postmaster *postmaster,
                       int rank,
                       uint32_t handler,
                       uint64_t target,
                       size_t size,
                       void **data);

// As `pst_send` to each of `ranks`, which must differ, with a large message stored once.
pst_status pst_multicast(struct pst_postmaster *postmaster,
                         const int *ranks,
                         int rank_count,
                         uint32_t handler,
                         uint64_t target,
                         const void *data,
                         size_t size);

// Gives the lane `index`, from 0 to 65535: the same one each time. Any thread may call this.
// Delivery is by source, then lane, then order of sending.
//
// No lane may be in use while an exchange begins, or while neighbors are declared. One may be
// while the context is abandoned.
//
// `PST_ERROR_LIMIT`: `index` is above 65535.
pst_status pst_lane_open(struct pst_postmaster *postmaster, uint32_t index, struct pst_lane **out);

// `pst_send` on this lane.
pst_status pst_lane_send(struct pst_lane *lane,
                         int rank,
                         uint32_t handler,
                         uint64_t target,
                         const void *data,
                         size_t size);

// `pst_reserve` on this lane.
pst_status pst_lane_reserve(struct pst_lane *lane,
                            int rank,
                            uint32_t handler,
                            uint64_t target,
                            size_t size,
                            void **data);

// `pst_multicast` on this lane.
pst_status pst_lane_multicast(struct pst_lane *lane,
                              const int *ranks,
                              int rank_count,
                              uint32_t handler,
                              uint64_t target,
                              const void *data,
                              size_t size);

// Drops the messages, items and reduction operands that this rank has queued for the step, lets go of
// the last step's batches, and frees their memory. It is local: other ranks' messages still come.
// Lanes, streams and writers stay valid, but none may be in use. Sets and gets are not touched.
//
// `PST_ERROR_STATE`: an exchange is in progress.
pst_status pst_reset_step(struct pst_postmaster *postmaster);

// The rank that writes ordered output, which the `io_rank` setting chooses, or -1 for NULL.
int pst_io_rank(const struct pst_context *context);

// Prints the `text` of each of `ranks`, in that order, on the I/O rank's stdout, and flushes it.
// `ranks == NULL` means every rank. Each text stands under `COMM.RANK = r` and ends its line,
// unless `flags` is `PST_PRINT_QUIET`. A rank that is not listed may pass a NULL text.
//
// Collective, with the same list and flags on every rank. If it fails on one, it fails on all.
pst_status pst_print(struct pst_context *context,
                     const char *text,
                     const int *ranks,
                     int rank_count,
                     uint32_t flags);

// As `pst_print`, for `size` bytes of any kind, to the I/O rank's `file`. Other ranks' `file` is
// ignored. Collective.
pst_status pst_write(struct pst_context *context,
                     FILE *file,
                     const char *text,
                     size_t size,
                     const int *ranks,
                     int rank_count,
                     uint32_t flags);

// Prints a line with the host, the rank and the size for every rank, in rank order, on the I/O
// rank's stdout. Collective.
pst_status pst_hostinfo(struct pst_context *context);

// As `pst_hostinfo`, to the I/O rank's `file`. Collective.
pst_status pst_write_hostinfo(struct pst_context *context, FILE *file);

// Makes the sending end of a channel, over `partitions` partitions of `count` elements in host
// memory. It does not wait for the peer. `dest` may be `MPI_PROC_NULL`, and `tag` any number from 0.
// The datatype may be freed afterwards.
//
// Channels match by peer and tag, in order of init. The two ends may cut the buffer differently,
// but must agree on its bytes.
//
// `PST_ERROR_ARGUMENT`: a wildcard, or a count, datatype or buffer that is not valid.
// `PST_ERROR_LIMIT`: no memory for the channel, which then takes no turn in the matching.
pst_status pst_psend_init(struct pst_context *context,
                          const void *buffer,
                          int partitions,
                          int64_t count,
                          MPI_Datatype datatype,
                          int dest,
                          int tag,
                          struct pst_channel **out);

// Makes the receiving end of a channel. See `pst_psend_init`.
pst_status pst_precv_init(struct pst_context *context,
                          void *buffer,
                          int partitions,
                          int64_t count,
                          MPI_Datatype datatype,
                          int source,
                          int tag,
                          struct pst_channel **out);

// `pst_psend_init` with `options`, which may be NULL.
pst_status pst_psend_init_with(struct pst_context *context,
                               const void *buffer,
                               int partitions,
                               int64_t count,
                               MPI_Datatype datatype,
                               int peer,
                               int tag,
                               const struct pst_channel_options *options,
                               size_t size_of_options,
                               struct pst_channel **out);

// `pst_precv_init` with `options`, which may be NULL.
pst_status pst_precv_init_with(struct pst_context *context,
                               void *buffer,
                               int partitions,
                               int64_t count,
                               MPI_Datatype datatype,
                               int peer,
                               int tag,
                               const struct pst_channel_options *options,
                               size_t size_of_options,
                               struct pst_channel **out);

// Begins a round, without waiting for the peer. At `MPI_THREAD_MULTIPLE`, threads may start and test
// different channels at the same time.
//
// `PST_ERROR_STATE`: the channel is active. A channel that has failed gives its failure again.
pst_status pst_start(struct pst_channel *channel);

// Sends a partition, once in each round. Any thread may call it, at any MPI thread level, and it
// never waits. What this thread wrote to the partition before is what arrives. The host must not
// write to the partition again until the round has ended.
//
// On the thread that made the context, this and `pst_parrived` count as MPI calls: at
// `MPI_THREAD_SERIALIZED` no other thread may be in MPI meanwhile.
//
// `PST_ERROR_ARGUMENT`: no such partition, or a receiving channel. `PST_ERROR_STATE`: the channel is
// not started, or the partition has been marked in this round.
pst_status pst_pready(struct pst_channel *channel,
                      int partition);

// `pst_pready` for the partitions from `first` to `last`, both included: all of them or none.
pst_status pst_pready_range(struct pst_channel *channel, int first, int last);

// `pst_pready` for `count` partitions: all of them or none.
pst_status pst_pready_list(struct pst_channel *channel, const int *partitions, int count);

// Says whether a partition is in the receiver's buffer, for this thread to read. Any thread may call
// it, at any MPI thread level. For a channel that is not started the answer is yes.
//
// `PST_ERROR_ARGUMENT`: no such partition, or a sending channel. A loop around it also gets the
// statuses of `pst_wait`.
pst_status pst_parrived(struct pst_channel *channel,
                        int partition,
                        int *arrived);

// Ends the round if it is complete, and says whether the channel is now inactive. A loop around it
// gets the statuses of `pst_wait`.
pst_status pst_test(struct pst_channel *channel, int *done);

// Waits until the round is complete, and ends it. A sender may be ahead of its receiver, so its wait
// says only that the buffer is free again.
//
// `PST_ERROR_MISMATCH`: the ends have unequal totals. `PST_ERROR_STATE`: the peer has destroyed its
// end or abandoned its context without doing its part. `PST_ERROR_LIMIT`: the receiver has no memory
// for its end. After these the channel is inactive, and can only be destroyed.
//
// After `PST_ERROR_TIMEOUT`, or `PST_ERROR_LIMIT` for lack of memory for a message, the round is
// still active, and may be waited for again.
pst_status pst_wait(struct pst_channel *channel);

// `pst_start` for `count` channels: all of them or none.
pst_status pst_start_all(struct pst_channel *const *channels, int count);

// Ends the rounds of `count` channels if all are complete or have failed, and otherwise none.
pst_status pst_test_all(struct pst_channel *const *channels, int count, int *done);

// `pst_wait` for `count` channels. It ends every round, then returns the first failure.
pst_status pst_wait_all(struct pst_channel *const *channels, int count);

// Frees a channel that is not active, without waiting for the peer. Rounds that were sent still
// arrive. A peer that waits for any later one gets `PST_ERROR_STATE`, as does this call for an active
// channel.
//
// After an abandon it frees an active channel too. It then waits for any transfer that MPI has begun
// with the buffer, which ends once the peer is in any MPI call.
pst_status pst_channel_destroy(struct pst_channel *channel);

// Makes a postmaster. Collective: if it fails on one rank, it fails on all. While it waits, it serves
// the requests of the context's other postmasters.
pst_status pst_postmaster_create(struct pst_context *context,
                                 struct pst_postmaster **out);

// Fences, drops a step that was never exchanged, and frees the postmaster with its lanes and
// streams. Collective. `PST_ERROR_HANDLER` reports failed sets, and the postmaster is freed all the
// same. After any other error it still exists.
pst_status pst_postmaster_destroy(struct pst_postmaster *postmaster);

// Registers `function` for the messages and sets to `handler`. NULL removes it.
pst_status pst_on_message(struct pst_postmaster *postmaster,
                          uint32_t handler,
                          pst_handler_fn function,
                          void *user);

// For the header's own use: `pst_on_message`, or without a `handler` `pst_on_default_message`.
pst_status pst_inline_register(struct pst_postmaster *postmaster,
                               const uint32_t *handler,
                               pst_handler_fn function,
                               void *user,
                               pst_inline_loop_fn near);

// Registers `function` for the gets to `handler`. NULL removes it. Getters have ids of their own.
pst_status pst_on_get(struct pst_postmaster *postmaster,
                      uint32_t handler,
                      pst_getter_fn function,
                      void *user);

// Registers `function` for the messages and sets that have no handler of their own. NULL removes it.
pst_status pst_on_default_message(struct pst_postmaster *postmaster,
                                  pst_handler_fn function,
                                  void *user);

// Registers `function` for the gets that have no getter of their own. NULL removes it.
pst_status pst_on_default_get(struct pst_postmaster *postmaster,
                              pst_getter_fn function,
                              void *user);

// For `return pst_fail("why");` in a handler or getter. The result is not 0, and stands for a copy
// of `reason`, which then is in the error of the exchange, get, flush or fence that reports it.
int pst_fail(const char *reason);

// The size that a peer's buffer starts with, or 0 for NULL. Buffers grow and shrink by themselves.
size_t pst_buffer_size(const struct pst_postmaster *postmaster);

// Changes the `buffer_size` setting on this rank. What is queued stays.
pst_status pst_set_buffer_size(struct pst_postmaster *postmaster, size_t size);

// Reads this rank's counters. `size` is `sizeof *counters`: no more is written, and fields that
// this library does not know become 0.
pst_status pst_read_counters(const struct pst_postmaster *postmaster,
                             struct pst_counters *counters,
                             size_t size);

// The part of `wait_seconds` that was spent in waits which `rank` was the last to answer.
pst_status pst_waited_for(const struct pst_postmaster *postmaster, int rank, double *seconds);

// Reduces all ranks' arrays `in`, element by element, and gives every rank the same bits in `out`,
// which may be `in`. `type` is a `PST_TYPE_` value, and `op` a `PST_OP_` value. Collective. It
// serves requests, whose handlers must not change `in`, and leaves steps alone.
//
// It fails on all ranks or none, with `out` unchanged: `PST_ERROR_MISMATCH` if they differ in
// `count`, `type` or `op`, and `PST_ERROR_LIMIT` if a signed sum does not fit its type.
pst_status pst_allreduce(struct pst_context *context,
                         const void *in,
                         void *out,
                         size_t count,
                         uint32_t type,
                         uint32_t op);

// The sum of all ranks' arrays `x`, exact and rounded once. So it has the same bits on every rank,
// however the values are spread over however many. `count` is this rank's own, and may be 0.
// Collective: if it fails on one rank, it fails on all. It serves requests as `pst_allreduce` does.
pst_status pst_sum(struct pst_context *context, const double *x, size_t count, double *result);

// `pst_sum` of the products `x[i] * y[i]`, which are not rounded either.
pst_status pst_dot(struct pst_context *context,
                   const double *x,
                   const double *y,
                   size_t count,
                   double *result);

// Several results of `pst_dot` or `pst_sum` in one call, each from any number of arrays. It is
// fastest when the terms of a result follow one another. Collective: if it fails on one rank, it
// fails on all. `PST_ERROR_MISMATCH` if ranks differ in `result_count`.
pst_status pst_dots(struct pst_context *context,
                    const struct pst_terms *terms,
                    size_t terms_count,
                    double *results,
                    size_t result_count);

// Has `rank` run `handler` on a copy of `data`, when it next waits or polls. It never waits itself.
// Requests from one rank to another start in the order made. A failure is reported by this rank's
// next flush of that rank, or its next fence. A long run of sets, or any under `join=on`, may need
// this rank's later calls to leave it: call `pst_dispatch` before blocking on their effect.
//
// `PST_ERROR_LIMIT`: memory or `max_buffer` is used up.
pst_status pst_set(struct pst_postmaster *postmaster,
                   int rank,
                   uint32_t handler,
                   uint64_t target,
                   const void *data,
                   size_t size);

// Begins a set without a copy. `*data` is aligned to 8 bytes, and the caller's to fill until
// `pst_set_commit`. One set can be reserved at a time.
//
// `PST_ERROR_STATE`: one is reserved already. `PST_ERROR_LIMIT`: as for `pst_set`.
pst_status pst_set_reserve(struct pst_postmaster *postmaster,
                           int rank,
                           uint32_t handler,
                           uint64_t target,
                           size_t size,
                           void **data);

// Makes the set that was reserved. It takes its place among the requests now.
//
// `PST_ERROR_STATE`: none is reserved.
pst_status pst_set_commit(struct pst_postmaster *postmaster);

// Cuts `data` into consecutive slices, of one size for each rank. Each rank with a size above 0
// gets `prefix` and its slice, joined, as one set.
//
// `PST_ERROR_LIMIT`: as for `pst_set`.
pst_status pst_set_vec(struct pst_postmaster *postmaster,
                       uint32_t handler,
                       uint64_t target,
                       const void *prefix,
                       size_t prefix_size,
                       const void *data,
                       const size_t *size_per_rank);

// Has `rank` run the getter `handler`, waits, and copies its items, joined, to `value`. `size`, which
// may be NULL, gets their size. If that exceeds `capacity`, nothing is copied and the call returns
// `PST_ERROR_TRUNCATED`. After a timeout the get is abandoned, and `value` is never written.
//
// `PST_ERROR_HANDLER`: the getter failed, or is not registered. `PST_ERROR_LIMIT`: handlers nest too
// deeply. `PST_ERROR_STATE`: `rank` has abandoned the context, or is this rank during a hold.
pst_status pst_get(struct pst_postmaster *postmaster,
                   int rank,
                   uint32_t handler,
                   uint64_t target,
                   const void *args,
                   size_t args_size,
                   void *value,
                   size_t capacity,
                   size_t *size);

// As `pst_get`, from one rank or several, with the items kept apart and in rank order.
pst_status pst_get_vec(struct pst_postmaster *postmaster,
                       int rank,
                       uint32_t handler,
                       uint64_t target,
                       const void *args,
                       size_t args_size,
                       pst_values **out);

// Begins a get from one rank or several, without waiting. End or cancel each one.
//
// `PST_ERROR_LIMIT`: the gets in flight and their replies fill `max_buffer`.
pst_status pst_get_begin(struct pst_postmaster *postmaster,
                         int rank,
                         uint32_t handler,
                         uint64_t target,
                         const void *args,
                         size_t args_size,
                         pst_ticket *out);

// Says whether ending a get would have to wait no more. It serves no request, not even this rank's
// own: a loop around it also calls `pst_poll`. Such a loop counts as a wait.
//
// `PST_ERROR_ARGUMENT`: the ticket is spent. `PST_ERROR_TIMEOUT`, `PST_ERROR_STATE`: as for `pst_get`.
pst_status pst_get_test(struct pst_postmaster *postmaster,
                        pst_ticket ticket,
                        int *done);

// Waits for a get, and copies its items as `pst_get` does. `PST_OK` and `PST_ERROR_HANDLER` spend the
// ticket. After any other status, a truncation or timeout say, it is still good.
pst_status pst_get_end(struct pst_postmaster *postmaster,
                       pst_ticket ticket,
                       void *value,
                       size_t capacity,
                       size_t *size);

// As `pst_get_end`, with the items kept apart as by `pst_get_vec`.
pst_status pst_get_end_vec(struct pst_postmaster *postmaster, pst_ticket ticket, pst_values **out);

// Spends a ticket without waiting. The getter still runs, and its reply is dropped.
pst_status pst_get_cancel(struct pst_postmaster *postmaster, pst_ticket ticket);

// Adds a copy of one item to a getter's reply. If that fails for lack of memory, so does the get.
pst_status pst_reply_append(pst_reply *reply, const void *item, size_t size);

// Hands all of this rank's sets and gets to the transport, so that they reach a target that serves
// even if this rank then blocks in MPI. It never waits, and handlers may call it.
pst_status pst_dispatch(struct pst_postmaster *postmaster);

// Waits until this rank's sets to `rank` have run, and reports those that failed.
//
// `PST_ERROR_HANDLER`: a set failed. `PST_ERROR_TIMEOUT`: call again to go on. `PST_ERROR_STATE`: in a
// handler, or `rank` has abandoned the context.
pst_status pst_flush(struct pst_postmaster *postmaster,
                     int rank);

// Returns when every request made before it on any rank, and every request that those caused, has
// been served. Collective.
//
// `PST_ERROR_HANDLER`: a set of this rank's failed. `PST_ERROR_TIMEOUT`: call again to go on.
// `PST_ERROR_MISMATCH`: ranks are in different collectives.
pst_status pst_fence(struct pst_postmaster *postmaster);

// Serves none of this postmaster's requests until `pst_release`. Holds nest. Meanwhile the calls
// that must serve give `PST_ERROR_STATE`: exchange, fence, destroy, and a get or flush that involves
// this rank itself.
pst_status pst_hold(struct pst_postmaster *postmaster);

// Ends one `pst_hold`. What has queued up is served by the next call that waits or polls.
//
// `PST_ERROR_STATE`: nothing is held.
pst_status pst_release(struct pst_postmaster *postmaster);

// Passes a message of each size around all ranks, `tests` times after a warm-up, and then times
// each hop. A `size_count` of 0 means 0, 2,000 and 4,000 bytes, and `tests` of 0 means 1,000.
// A payload that arrives damaged gives `PST_ERROR_MPI`.
//
// Collective, with the same arguments on every rank. Every rank gets the same result.
//
// `PST_ERROR_LIMIT`: too many sizes or tests, or a size that memory cannot hold.
// `PST_ERROR_MISMATCH`: the ranks differ in their arguments.
pst_status pst_ring_time(struct pst_context *context,
                         uint32_t via,
                         const size_t *sizes,
                         size_t size_count,
                         uint64_t tests,
                         uint32_t flags,
                         struct pst_ring **out);

// The times for the size at `index`, or NULL past the last. They last as long as the ring.
const struct pst_circuit *pst_ring_circuit(const struct pst_ring *ring, size_t index);

// The hop from rank `index` to the next, or NULL past the last. It lasts as long as the ring.
const struct pst_hop *pst_ring_hop(const struct pst_ring *ring, size_t index);

// The tables that `postillion ring` prints, with any slow hop and host. It lasts as long as the ring.
const char *pst_ring_report(const struct pst_ring *ring);

// Frees a ring, or does nothing for NULL. Local.
void pst_ring_destroy(struct pst_ring *ring);

// Makes a selector for the kind of component that `framework` names, such as "mapper". It needs
// no context. `settings`, which may be NULL, takes `mapper=a,b`, `mapper=^a`,
// `mapper_a_priority=N` and `verbose=5`. The variables `PST_SELECT_MAPPER`,
// `PST_SELECT_MAPPER_A_PRIORITY` and `PST_VERBOSE` override them.
//
// `PST_ERROR_ARGUMENT`: settings cannot spell the name. `PST_ERROR_SETTING`: a bad setting.
pst_status pst_selector_create(const char *framework,
                               const char *settings,
                               struct pst_selector **out);

// Adds a component, before `pst_select`. Its name has letters, digits, `_`, `-` and `.`, and
// their case is ignored. One whose `query` is NULL is skipped.
//
// `PST_ERROR_ARGUMENT`: the name is bad or taken. `PST_ERROR_STATE`: `pst_select` has been called.
pst_status pst_selector_register(struct pst_selector *selector,
                                 const char *name,
                                 pst_query_fn query,
                                 void *user);

// Asks each component that the settings allow, once, and ranks those that offer by falling
// priority, with ties in order of registration. There may be none. A second call does nothing.
//
// With a NULL `context` it is local. Otherwise it is collective, and every rank gets the same
// ranking: a component must offer on all ranks, and has the lowest priority that it offered.
//
// `PST_ERROR_SETTING`: a setting names no component. `PST_ERROR_MISMATCH`: the ranks differ in
// their components or settings.
pst_status pst_select(struct pst_selector *selector, struct pst_context *context);

// The component at `index` in the ranking, or NULL past the last and before `pst_select`. It
// lasts as long as the selector.
const struct pst_choice *pst_selector_choice(const struct pst_selector *selector, size_t index);

// Frees a selector. The modules stay the host's.
pst_status pst_selector_destroy(struct pst_selector *selector);

// Ends the step, and runs the handlers of all that was sent to this rank in it. Collective.
//
// A handler that fails or is missing stops nothing: the call finishes, then returns
// `PST_ERROR_HANDLER`. After `PST_ERROR_TIMEOUT`, calling it again goes on waiting.
// `PST_ERROR_MISMATCH`: ranks are in different collectives, or disagree on reductions.
// `PST_ERROR_STATE`: an exchange has begun, requests are held, or a peer has abandoned its context.
pst_status pst_exchange(struct pst_postmaster *postmaster);

// The first half of `pst_exchange`, which does not wait. What is sent from now on, on any lane,
// belongs to the next step. Collective. Until `pst_exchange_end`, peers may need this rank's calls of
// MPI or of the library; a wait in another context on this thread will do. `PST_ERROR_STATE` as for
// `pst_exchange`.
pst_status pst_exchange_begin(struct pst_postmaster *postmaster);

// Moves a begun exchange along, and says whether `pst_exchange_end` would have to wait no more.
// It runs no handler. `PST_ERROR_STATE`: no exchange has begun.
pst_status pst_exchange_test(struct pst_postmaster *postmaster, int *done);

// The second half of `pst_exchange`: waits, and runs the handlers. All ranks must place it alike
// among this context's other collective calls. It fails as `pst_exchange` does, and with
// `PST_ERROR_STATE` if no exchange has begun.
pst_status pst_exchange_end(struct pst_postmaster *postmaster);

// Exchanges until a step in which no rank sent or requested anything. Collective. `steps`, which may
// be NULL, gets their number. Reductions ride on the first, and streams gather the items of all. It
// fails as `pst_exchange` does, and reports the first failure of a handler.
pst_status pst_quiesce(struct pst_postmaster *postmaster,
                       uint64_t *steps);

// Declares the ranks that this one sends to. Collective, with nothing queued. The lists need not
// mirror each other. From then on a send to any other rank but itself is refused, and the algorithm
// is `neighbors`, unless the `exchange` setting forbids it. Sets and gets may still go anywhere.
pst_status pst_declare_neighbors(struct pst_postmaster *postmaster,
                                 const int *ranks,
                                 int rank_count);

// The step that a send made now belongs to, from 0. It is 0 for NULL.
uint64_t pst_step(const struct pst_postmaster *postmaster);

// The algorithm in use, such as "direct", or "" for NULL. The string lasts for ever.
const char *pst_exchange_name(const struct pst_postmaster *postmaster);

// Folds `value` into `slot` of the next exchange's reductions. In a step, all ranks must use the
// same slots, with the same types and operations. The result has the same bits on every rank.
pst_status pst_reduce_double(struct pst_postmaster *postmaster,
                             uint32_t slot,
                             uint32_t op,
                             double value);

// `pst_reduce_double` for an integer.
pst_status pst_reduce_int64(struct pst_postmaster *postmaster,
                            uint32_t slot,
                            uint32_t op,
                            int64_t value);

// What the last exchange reduced in `slot`. That exchange's handlers can already read it.
pst_status pst_reduced_double(const struct pst_postmaster *postmaster,
                              uint32_t slot,
                              double *value);

// `pst_reduced_double` for an integer.
pst_status pst_reduced_int64(const struct pst_postmaster *postmaster,
                             uint32_t slot,
                             int64_t *value);

// Gives the stream `id`: the same one each time. Every rank that gets its items must have opened it,
// with the same `item_size`, before the exchange that brings them.
//
// `PST_ERROR_ARGUMENT`: `item_size` is 0, or not what the stream was opened with.
// `PST_ERROR_LIMIT`: it is above 1 GiB.
pst_status pst_stream_open(struct pst_postmaster *postmaster,
                           uint32_t id,
                           size_t item_size,
                           struct pst_stream **out);

// Gives `lane`'s writer for `stream`'s items to `rank`: the same one each time. Opening it and
// pushing are uses of the lane. A broadcast's items are stored once.
//
// `PST_ERROR_ARGUMENT`: the stream and the lane are of different postmasters, or `rank` is no declared
// neighbor.
pst_status pst_writer_open(struct pst_stream *stream,
                           struct pst_lane *lane,
                           int rank,
                           struct pst_writer **out);

// Appends a copy of `count` items. `item_size` must be the stream's.
//
// `PST_ERROR_LIMIT`: `max_buffer` or memory is used up. After an abandon or a failure of the context,
// pushes go nowhere, and give its error once the writer needs room. The other pushes do the same.
pst_status pst_push_array(struct pst_writer *writer,
                          const void *items,
                          size_t item_size,
                          size_t count);

// Appends `count` items without a copy. `*items` is the caller's to fill until its next call on the
// writer's lane, or its next exchange.
pst_status pst_push_reserve(struct pst_writer *writer, size_t count, void **items);

// Gives what the last exchange brought: one batch for each writer that had items for this rank. They
// are in order of source, then lane, then recipient: this rank, all ranks, the other ranks.
//
// Any thread may call this and read the items in place, also after `pst_exchange_begin`, until the
// next call of `pst_exchange`, `pst_exchange_end` or `pst_quiesce`.
pst_status pst_stream_read(const struct pst_stream *stream,
                           const struct pst_batch **batches,
                           size_t *count);

// The number of items, from all ranks.
size_t pst_values_count(const pst_values *values);

// The number of items from `rank`: 0 if it was not asked.
size_t pst_values_count_from(const pst_values *values, int rank);

// One item, or NULL if `index` is out of range. `size` may be NULL. A rank's items lie one after
// another with no padding, so they are as aligned as their sizes leave them.
const void *pst_values_item(const pst_values *values, size_t index, size_t *size);

// All of `rank`'s items as one block, aligned to 8 bytes, or NULL if it gave none. `size` may be NULL.
const void *pst_values_block(const pst_values *values,
                             int rank,
                             size_t *size);

// Frees the values, which may outlive their postmaster. NULL is allowed.
void pst_values_destroy(pst_values *values);

// The library's version, as major * 10000 + minor * 100 + patch.
uint32_t pst_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* POSTILLION_H */

#include "postillion/inline.h"
