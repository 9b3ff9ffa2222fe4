/* Stands between the library and malloc and mmap, to refuse what it asks for and see what it keeps.
 * Only the main thread's calls from libpostillion are touched. Define _GNU_SOURCE first. */
#ifndef POSTILLION_TESTS_HEAP_H
#define POSTILLION_TESTS_HEAP_H

#include "check.h"

#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);

static struct {
    /* Requests from `first` to `last`, counted from 0, are refused; and any that would take the bytes
     * in use above `budget`. */
    long requests, first, last, refused;
    size_t budget, in_use;
    uintptr_t code, code_size;
    size_t count;
    struct {
        void *start;
        size_t size;
    } blocks[1 << 16];
} heap = {.first = 1, .budget = SIZE_MAX};

static _Thread_local int heap_is_watched;

static inline void heap_relent(void) { heap.first = 1, heap.last = 0, heap.budget = SIZE_MAX; }

static int heap_find_library(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "libpostillion."); i++) {
        if (object->dlpi_phdr[i].p_type != PT_LOAD || !(object->dlpi_phdr[i].p_flags & PF_X)) continue;
        heap.code = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        heap.code_size = object->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

/* Says whether the library is a shared one, without which nothing tells its calls from others. */
static inline int heap_watch(void) {
    dl_iterate_phdr(heap_find_library, NULL);
    return heap_is_watched = heap.code != 0;
}

#define HEAP_IS_OURS()                                                                             \
    (heap_is_watched && (uintptr_t)__builtin_return_address(0) - heap.code < heap.code_size)

static int heap_refuses(size_t size) {
    long number = heap.requests++;
    if ((number < heap.first || number > heap.last) && heap.in_use + size <= heap.budget) return 0;
    errno = ENOMEM;
    heap.refused++;
    return 1;
}

static void *heap_note(void *start, size_t size) {
    if (!start || start == MAP_FAILED) return start;
    CHECK(heap.count < sizeof heap.blocks / sizeof *heap.blocks);
    heap.blocks[heap.count].start = start;
    heap.blocks[heap.count++].size = size;
    heap.in_use += size;
    return start;
}

static void heap_forget(uintptr_t start) {
    for (size_t i = heap.count; heap_is_watched && i-- > 0;) {
        if ((uintptr_t)heap.blocks[i].start != start) continue;
        heap.in_use -= heap.blocks[i].size;
        heap.blocks[i] = heap.blocks[--heap.count];
        return;
    }
}

void *malloc(size_t size) {
    if (!HEAP_IS_OURS()) return __libc_malloc(size);
    return heap_refuses(size) ? NULL : heap_note(__libc_malloc(size), size);
}

void *calloc(size_t count, size_t size) {
    if (!HEAP_IS_OURS()) return __libc_calloc(count, size);
    return heap_refuses(count * size) ? NULL : heap_note(__libc_calloc(count, size), count * size);
}

void *realloc(void *old, size_t size) {
    if (!HEAP_IS_OURS()) return __libc_realloc(old, size);
    if (heap_refuses(size)) return NULL;
    heap_forget((uintptr_t)old);
    return heap_note(__libc_realloc(old, size), size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    if (!HEAP_IS_OURS()) return (*out = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
    if (heap_refuses(size)) return ENOMEM;
    return (*out = heap_note(__libc_memalign(alignment, size), size)) ? 0 : ENOMEM;
}

void free(void *start) {
    heap_forget((uintptr_t)start);
    __libc_free(start);
}

void *mmap(void *place, size_t size, int access, int flags, int file, off_t offset) {
    int is_ours = HEAP_IS_OURS() && !(flags & MAP_FIXED);
    if (is_ours && heap_refuses(size)) return MAP_FAILED;
    void *start = (void *)syscall(SYS_mmap, place, size, access, flags, file, offset);
    return is_ours ? heap_note(start, size) : start;
}

int munmap(void *start, size_t size) {
    heap_forget((uintptr_t)start);
    return (int)syscall(SYS_munmap, start, size);
}

#endif
