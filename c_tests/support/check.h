/* Checks for test programs, in C and C++. A failed check says where and why, then ends the job. */
#ifndef POSTILLION_TESTS_CHECK_H
#define POSTILLION_TESTS_CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The exit status by which a test tells CTest that this machine cannot run it. */
#define CHECK_SKIPPED 77

/* The name of the case in progress, which a failure quotes. */
static const char *check_case = "";

__attribute__((noreturn, format(printf, 3, 4))) static inline void
check_fail(const char *file, int line, const char *format, ...) {
    char why[2048];
    int started, finished, rank = -1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    PMPI_Initialized(&started);
    PMPI_Finalized(&finished);
    if (started && !finished) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* Some tests divert stderr to read it. */
    printf("%s:%d: FAILED on rank %d: %s: %s\n", file, line, rank, check_case, why);
    fflush(NULL);
    /* Launchers end the other ranks, and unlike after MPI_Abort they first pass on the output. */
    _Exit(1);
}

#define CHECK_FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : CHECK_FAIL("%s", #condition))

/* Compares integers, and shows both values. */
#define CHECK_THAT(left, relation, right)                                                          \
    do {                                                                                           \
        long long check_left = (long long)(left), check_right = (long long)(right);                \
        if (!(check_left relation check_right))                                                    \
            CHECK_FAIL("%s %s %s, with %lld and %lld", #left, #relation, #right, check_left,       \
                       check_right);                                                               \
    } while (0)

#define CHECK_EQUAL(left, right) CHECK_THAT(left, ==, right)

#define CHECK_CONTAINS(text, part)                                                                 \
    do {                                                                                           \
        const char *check_text = (text), *check_part = (part);                                     \
        if (!strstr(check_text, check_part))                                                       \
            CHECK_FAIL("\"%s\" is not in \"%s\"", check_part, check_text);                         \
    } while (0)

#define CHECK_OK(call)                                                                             \
    do {                                                                                           \
        int check_status = (call);                                                                 \
        if (check_status != 0)                                                                     \
            CHECK_FAIL("%s gave status %d: %s", #call, check_status, pst_last_error());            \
    } while (0)

/* The call fails with `status`, and its message holds `part`. */
#define CHECK_STATUS(call, status, part)                                                           \
    do {                                                                                           \
        int check_status = (call);                                                                 \
        if (check_status != (status))                                                              \
            CHECK_FAIL("%s gave status %d, not %s: %s", #call, check_status, #status,              \
                       check_status ? pst_last_error() : "no error");                              \
        CHECK_CONTAINS(pst_last_error(), part);                                                    \
    } while (0)

#endif
