// The calls that are inline. postillion.h includes this file.
#ifndef POSTILLION_INLINE_H
#define POSTILLION_INLINE_H

// Names that start with pst_inline_ or PST_INLINE_ serve the inline calls below. Do not use them.

// Up to this size the slow path gets a copy of the data, so that the caller's can stay in registers.
#define PST_INLINE_COPY 32

#if defined(__GNUC__)
#define PST_INLINE_LIKELY(condition) __builtin_expect(!!(condition), 1)
#else
#define PST_INLINE_LIKELY(condition) (condition)
#endif

// Casts and a null pointer that draw no warning in either language.
#ifdef __cplusplus
#define PST_INLINE_CAST(type, value) static_cast<type>(value)
#define PST_INLINE_PUN(type, value) reinterpret_cast<type>(value)
#define PST_INLINE_NULL nullptr
#else
#define PST_INLINE_CAST(type, value) ((type)(value))
#define PST_INLINE_PUN(type, value) ((type)(value))
#define PST_INLINE_NULL NULL
#endif
#define PST_INLINE_ADDRESS(pointer) PST_INLINE_PUN(uintptr_t, pointer)

// The cache lines ahead of a cursor were last the receiver's. This asks for them early, to write.
static inline void pst_inline_prefetch(const unsigned char *cursor) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(__NVCOMPILER)
    // The builtin would prefetch for reading, unless -march allows more. In either assembler syntax:
    __asm__("prefetchw {1024(%0)|[%0+1024]}" : : "r"(cursor));
#elif defined(__GNUC__)
    __builtin_prefetch(PST_INLINE_PUN(const void *, PST_INLINE_ADDRESS(cursor) + 1024), 1);
#else
    (void)cursor;
#endif
}

// Appends one item to a stream, like pst_push_array, but without a call while there is room.
static inline pst_status pst_push(pst_writer *writer, const void *item, size_t item_size) {
    if (PST_INLINE_LIKELY(writer && item && item_size == writer->item_size)) {
        unsigned char *next = writer->next;
        const size_t room = PST_INLINE_ADDRESS(writer->end) - PST_INLINE_ADDRESS(next);
        if (PST_INLINE_LIKELY(room >= item_size)) {
            pst_inline_prefetch(next);
            memcpy(next, item, item_size);
            writer->next = next + item_size;
            return PST_OK;
        }
        if (item_size <= PST_INLINE_COPY) {
            unsigned char copy[PST_INLINE_COPY];
            memcpy(copy, item, item_size);
            return pst_push_array(writer, copy, item_size, 1);
        }
    }
    return pst_push_array(writer, item, item_size, 1);
}

// Makes a program that creates a context depend on PST_MPI_MARK: see postillion/mpi_abi.h.
static inline pst_status pst_context_create_with_this_mpi(MPI_Comm comm, const char *settings,
                                                          pst_context **out) {
    PST_MPI_MARK();
    return pst_context_create(comm, settings, out);
}
#define pst_context_create pst_context_create_with_this_mpi

static inline pst_status pst_inline_create_serial(const char *settings, pst_context **out) {
    PST_MPI_MARK();
    return pst_context_create_serial(settings, out);
}
#define pst_context_create_serial pst_inline_create_serial

#include "printf.h"

// A postmaster or lane starts with a table of its queues. A library with other queues gives it none.
typedef struct pst_inline_queue {
    unsigned char *next, *end;
    uint64_t tally, rest[5];
} pst_inline_queue;

typedef struct pst_inline_table {
    pst_inline_queue *queues;
    size_t count;
} pst_inline_table;

// The library asserts the same numbers of its side, in src/abi.rs.
typedef char pst_inline_layouts_agree
    [offsetof(pst_writer, end) == 8 && offsetof(pst_writer, item_size) == 16 &&
             offsetof(pst_inline_queue, end) == 8 && offsetof(pst_inline_queue, tally) == 16 &&
             sizeof(pst_inline_queue) == 64 && offsetof(pst_inline_table, count) == 8 &&
             sizeof(pst_inline_table) == 16
         ? 1
         : -1];

// Queues a small message for one rank, if there is room, and gives its payload to fill.
static inline int pst_inline_append(void *owner, int rank, uint32_t handler, uint64_t target,
                                    size_t size, void **payload) {
    const pst_inline_table *table = PST_INLINE_CAST(const pst_inline_table *, owner);
    const unsigned index = PST_INLINE_CAST(unsigned, rank);
    const uint64_t wide_handler = handler, one = 1;
    const int is_short = size <= 256 && !(handler >> 16 | target >> 32);
    if (PST_INLINE_LIKELY(is_short && table && index < table->count)) {
        pst_inline_queue *queue = table->queues + index;
        unsigned char *next = queue->next;
        const size_t record = 8 + (size + 7) / 8 * 8;
        if (PST_INLINE_LIKELY(PST_INLINE_ADDRESS(next) + record <= PST_INLINE_ADDRESS(queue->end))) {
            const uint64_t header = size << 1 | wide_handler << 16 | target << 32;
            pst_inline_prefetch(next);
            queue->next = next + record;
            queue->tally += (one << 32) + size;
            memcpy(next, &header, sizeof header);
            *payload = next + 8;
            return 1;
        }
    }
    return 0;
}

// Sends and reserves make no call while there is room. `(pst_send)(...)` always calls the library.
#define PST_INLINE_SENDS(type, send, reserve, inline_send, inline_reserve)                         \
    static inline pst_status inline_send(type *owner, int rank, uint32_t handler, uint64_t target, \
                                         const void *data, size_t size) {                          \
        void *payload;                                                                             \
        if (data && pst_inline_append(owner, rank, handler, target, size, &payload)) {             \
            memcpy(payload, data, size);                                                           \
            return PST_OK;                                                                         \
        }                                                                                          \
        if (data && size > 0 && size <= PST_INLINE_COPY) {                                         \
            unsigned char copy[PST_INLINE_COPY];                                                   \
            memcpy(copy, data, size);                                                              \
            return send(owner, rank, handler, target, copy, size);                                 \
        }                                                                                          \
        return send(owner, rank, handler, target, data, size);                                     \
    }                                                                                              \
    static inline pst_status inline_reserve(type *owner, int rank, uint32_t handler,               \
                                            uint64_t target, size_t size, void **data) {           \
        if (data && pst_inline_append(owner, rank, handler, target, size, data)) return PST_OK;    \
        return reserve(owner, rank, handler, target, size, data);                                  \
    }
PST_INLINE_SENDS(pst_postmaster, pst_send, pst_reserve, pst_inline_send, pst_inline_reserve)
PST_INLINE_SENDS(pst_lane, pst_lane_send, pst_lane_reserve, pst_inline_lane_send,
                 pst_inline_lane_reserve)

// Under join=on, so do small sets. The table of their queues lies 128 bytes into a postmaster.
static inline pst_status pst_inline_set(pst_postmaster *postmaster, int rank, uint32_t handler,
                                        uint64_t target, const void *data, size_t size) {
    pst_inline_table *tables = PST_INLINE_PUN(pst_inline_table *, postmaster);
    void *payload;
    if (data && tables && pst_inline_append(tables + 8, rank, handler, target, size, &payload)) {
        memcpy(payload, data, size);
        return PST_OK;
    }
    if (data && size > 0 && size <= PST_INLINE_COPY) {
        unsigned char copy[PST_INLINE_COPY];
        memcpy(copy, data, size);
        return pst_set(postmaster, rank, handler, target, copy, size);
    }
    return pst_set(postmaster, rank, handler, target, data, size);
}

// The loop over a run of like messages is compiled into the program, since a processor predicts a
// call within one binary better than one from a library. src/postmaster/delivery.rs has its twin.
static inline int pst_inline_loop(pst_handler_fn function, void *user, pst_message *message,
                                  size_t stride, const uintptr_t *last) {
    const uint64_t *at = PST_INLINE_CAST(const uint64_t *, message->data) - 1;
    const uint32_t model = PST_INLINE_CAST(uint32_t, *at);
    int code = 0;
#define PST_INLINE_NEXT                                                                            \
    at += stride;                                                                                  \
    if (PST_INLINE_ADDRESS(at) > *last || PST_INLINE_CAST(uint32_t, *at) != model) return 0;       \
    message->target = *at >> 32;                                                                   \
    message->data = at + 1;                                                                        \
    if ((code = function(user, message)) != 0) return code;
    for (;;) {
#if defined(__GNUC__)
        __builtin_prefetch(PST_INLINE_PUN(const void *, PST_INLINE_ADDRESS(at) + 1024));
#endif
        PST_INLINE_NEXT PST_INLINE_NEXT
    }
#undef PST_INLINE_NEXT
}

static inline pst_status pst_inline_on_message(pst_postmaster *postmaster, uint32_t handler,
                                               pst_handler_fn function, void *user) {
    return pst_inline_register(postmaster, &handler, function, user, pst_inline_loop);
}

static inline pst_status pst_inline_on_default(pst_postmaster *postmaster, pst_handler_fn function,
                                               void *user) {
    return pst_inline_register(postmaster, PST_INLINE_NULL, function, user, pst_inline_loop);
}

#define pst_on_message(...) pst_inline_on_message(__VA_ARGS__)
#define pst_on_default_message(...) pst_inline_on_default(__VA_ARGS__)
#define pst_set(...) pst_inline_set(__VA_ARGS__)
#define pst_send(...) pst_inline_send(__VA_ARGS__)
#define pst_reserve(...) pst_inline_reserve(__VA_ARGS__)
#define pst_lane_send(...) pst_inline_lane_send(__VA_ARGS__)
#define pst_lane_reserve(...) pst_inline_lane_reserve(__VA_ARGS__)

#endif  // POSTILLION_INLINE_H
