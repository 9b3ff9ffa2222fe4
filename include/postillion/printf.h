/* The printf forms of pst_write. postillion.h includes this file. */
#include "../postillion.h"

#ifndef POSTILLION_PRINTF_H
#define POSTILLION_PRINTF_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __GNUC__
#define PST_FORMAT(format, first) __attribute__((__format__(__printf__, format, first)))
#else
#define PST_FORMAT(format, first)
#endif

/* As pst_fprintf, with the arguments in a va_list. Collective. */
PST_FORMAT(6, 0)
static inline pst_status pst_vfprintf(pst_context *context, FILE *file, const int *ranks,
                                      int rank_count, uint32_t flags, const char *format,
                                      va_list arguments) {
    char *text = PST_INLINE_NULL;
    size_t size = 1;
    int length = -1;
    pst_status status;
    va_list again;
    va_copy(again, arguments);
    if (format) length = vsnprintf(PST_INLINE_NULL, 0, format, arguments);
    if (length >= 0) text = PST_INLINE_CAST(char *, malloc(PST_INLINE_CAST(size_t, length) + 1));
    if (text) {
        size = PST_INLINE_CAST(size_t, length);
        vsnprintf(text, size + 1, format, again);
    }
    va_end(again);
    /* A rank that has no text still takes part, so that all fail together and none hangs. */
    status = pst_write(context, file, text, size, ranks, rank_count, flags);
    free(text);
    return status;
}

/* Formats each rank's text as printf does, and writes it as pst_write does. Collective. */
PST_FORMAT(6, 7)
static inline pst_status pst_fprintf(pst_context *context, FILE *file, const int *ranks,
                                     int rank_count, uint32_t flags, const char *format, ...) {
    pst_status status;
    va_list arguments;
    va_start(arguments, format);
    status = pst_vfprintf(context, file, ranks, rank_count, flags, format, arguments);
    va_end(arguments);
    return status;
}

/* As pst_fprintf, to stdout. Collective. */
PST_FORMAT(5, 6)
static inline pst_status pst_printf(pst_context *context, const int *ranks, int rank_count,
                                    uint32_t flags, const char *format, ...) {
    pst_status status;
    va_list arguments;
    va_start(arguments, format);
    status = pst_vfprintf(context, stdout, ranks, rank_count, flags, format, arguments);
    va_end(arguments);
    return status;
}

#undef PST_FORMAT

#endif
