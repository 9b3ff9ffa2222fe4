// Appends one item to a stream, like pst_push_array, but without a call while there is room.
static inline pst_status pst_push(pst_writer *writer, const void *item, size_t item_size) {
    if (writer && item && item_size == writer->item_size) {
        unsigned char *next = writer->next;
        if ((uintptr_t)writer->end - (uintptr_t)next >= item_size) {
            // The lines ahead were last in the receiver's cache. Ask for them early, to write.
#if defined(__GNUC__) && defined(__x86_64__)
            __asm__("prefetchw 1024(%0)" : : "r"(next));
#elif defined(__GNUC__)
            __builtin_prefetch((const void *)((uintptr_t)next + 1024), 1);
#endif
            memcpy(next, item, item_size);
            writer->next = next + item_size;
            return PST_OK;
        }
        if (item_size <= 32) {
            // The call gets a copy, so that the caller's item can stay in registers.
            unsigned char copy[32];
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

#include "postillion/printf.h"

// Where the compiler can, these calls skip the jump through the PLT, which is a tenth of their cost.
#if defined(__has_attribute)
#if __has_attribute(noplt)
extern __typeof__(pst_send) pst_send __attribute__((noplt));
extern __typeof__(pst_reserve) pst_reserve __attribute__((noplt));
extern __typeof__(pst_lane_send) pst_lane_send __attribute__((noplt));
extern __typeof__(pst_lane_reserve) pst_lane_reserve __attribute__((noplt));
#endif
#endif
