/* Ordered output. */
// RUN: ranks=1,4
// RUN: ranks=3 env=PST_TRANSPORT=mpi env=PST_IO_RANK=2
// RUN: ranks=4 env=PST_RANKS_PER_NODE=2 env=PST_IO_RANK=1
#define _GNU_SOURCE
#include <fcntl.h>
#include <postillion.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

static pst_context *context;
static int rank, size, is_io_rank;

/* Every rank writes to a file of its own, so that a case also sees who wrote. */
static FILE *file, *expected;

/* Reads through the descriptor, so what the library did not flush is missed. */
static void check_written(void) {
    static char written[1 << 16], wanted[1 << 16];
    CHECK_EQUAL(fflush(expected), 0);
    off_t length = is_io_rank ? ftello(expected) : 0;
    CHECK_EQUAL(lseek(fileno(file), 0, SEEK_CUR), length);
    for (off_t at = 0; at < length; at += sizeof written) {
        ssize_t count = pread(fileno(file), written, sizeof written, at);
        CHECK_EQUAL(pread(fileno(expected), wanted, sizeof wanted, at), count);
        CHECK(count > 0 && !memcmp(written, wanted, (size_t)count));
    }
}

static void ranks_print_in_rank_order_whoever_comes_first(void) {
    for (int round = 0; round < 20; round++) {
        if (round == 0) usleep(10000u * (unsigned)(size - rank));
        CHECK_OK(pst_fprintf(context, file, NULL, 0, 0, "round %d of rank %d\n", round, rank));
        for (int r = 0; r < size; r++)
            fprintf(expected, "COMM.RANK = %d\nround %d of rank %d\n", r, round, r);
    }
}

static void a_list_gives_the_order_and_may_repeat_a_rank(void) {
    int ranks[] = {size - 1, 0, size - 1};
    CHECK_OK(pst_fprintf(context, file, ranks, 3, PST_PRINT_QUIET, "<%d>", rank));
    CHECK_OK(pst_fprintf(context, file, ranks, 0, 0, "nobody"));
    fprintf(expected, "<%d><0><%d>", size - 1, size - 1);
}

static void a_heading_always_starts_a_line(void) {
    CHECK_OK(pst_write(context, file, "no newline", rank % 2 ? 0 : 10, NULL, 0, 0));
    for (int r = 0; r < size; r++)
        fprintf(expected, "COMM.RANK = %d\n%s", r, r % 2 ? "" : "no newline\n");
}

static void text_stays_text(void) {
    static const char text[] = "%s%n\0\xff\xc3\r\n";
    CHECK_OK(pst_write(context, file, text, sizeof text, NULL, 0, PST_PRINT_QUIET));
    for (int r = 0; r < size; r++) fwrite(text, 1, sizeof text, expected);
}

/* Lengths around powers of two, where text is cut into pieces. */
static void text_of_any_length_is_whole(void) {
    static char text[(1 << 19) + 64];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)('a' + i % 23);
    for (int power = 1 << 16; power <= 1 << 19; power *= 2) {
        int length = power + rank % 3 - 1;
        CHECK_OK(
            pst_fprintf(context, file, NULL, 0, PST_PRINT_QUIET, "%.*s", length, text + rank));
        for (int r = 0; r < size; r++) fwrite(text + r, 1, (size_t)(power + r % 3 - 1), expected);
    }
}

static long peak_kib(void) {
    struct rusage usage;
    CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static void the_io_rank_never_holds_even_one_ranks_text(void) {
    size_t length = is_io_rank ? 0 : 64 << 20;
    char *text = calloc(length + 1, 1);
    FILE *sink = fopen("/dev/null", "w");
    long before = peak_kib();
    CHECK_OK(pst_write(context, sink, text, length, NULL, 0, 0));
    if (is_io_rank) CHECK_THAT(peak_kib() - before, <, 16 << 10);
    fclose(sink);
    free(text);
}

static void hostinfo_has_a_line_for_every_rank(void) {
    char host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(host, &length);
    CHECK_OK(pst_write_hostinfo(context, is_io_rank ? file : NULL));
    for (int r = 0; r < size; r++)
        fprintf(expected, "\tHost: %s \tRank(ID): %d \tof Size: %d\n", host, r, size);
}

static void one_ranks_bad_argument_fails_all_and_writes_nothing(void) {
    int last = rank == size - 1, beyond[] = {last ? size : 0}, negative[] = {-7};
    CHECK_STATUS(pst_print(NULL, "x", NULL, 0, 0), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_hostinfo(NULL), PST_ERROR_ARGUMENT, "NULL");
    CHECK_EQUAL(pst_io_rank(NULL), -1);
    CHECK_STATUS(pst_print(context, last ? NULL : "x", NULL, 0, 0), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_write(context, file, "x", 1, beyond, 1, 0), PST_ERROR_ARGUMENT, "ranks 0 to");
    CHECK_STATUS(pst_write(context, file, "x", 1, negative, 1, 0), PST_ERROR_ARGUMENT, "rank -7");
    CHECK_STATUS(pst_write(context, file, "x", 1, beyond, -2, 0), PST_ERROR_ARGUMENT, "-2");
    CHECK_STATUS(pst_write(context, file, "x", 1, NULL, 0, last ? 8 : 0), PST_ERROR_ARGUMENT,
                 "PST_PRINT_QUIET");
    CHECK_STATUS(pst_write(context, NULL, "x", 1, NULL, 0, 0), PST_ERROR_ARGUMENT, "`file`");
    /* The C locale has no way to write this character. */
    CHECK_STATUS(pst_fprintf(context, file, NULL, 0, 0, "%ls", last ? L"\x20ac" : L"x"),
                 PST_ERROR_ARGUMENT, "formatted");
}

static void a_rank_that_is_not_listed_needs_no_text(void) {
    int first[] = {0};
    CHECK_OK(pst_write(context, file, rank == 0 ? "x" : NULL, 1, first, 1, PST_PRINT_QUIET));
    fputs("x", expected);
}

static void ranks_that_disagree_are_told_so(void) {
    int own[] = {rank == 1};
    if (size == 1) return;
    CHECK_STATUS(pst_write(context, file, "x", 1, own, 1, 0), PST_ERROR_MISMATCH, "[1]");
    CHECK_CONTAINS(pst_last_error(), "[0]");
    CHECK_STATUS(pst_write(context, file, "x", 1, NULL, 0, rank == 1 ? PST_PRINT_QUIET : 0),
                 PST_ERROR_MISMATCH, "quiet");
}

static void a_failed_write_is_reported_on_every_rank(void) {
    static char text[1 << 20];
    FILE *full = fopen("/dev/full", "w"), *read_only = fopen("/dev/null", "r");
    CHECK_STATUS(pst_write(context, full, "x", 1, NULL, 0, 0), PST_ERROR_LIMIT, "No space");
    CHECK_STATUS(pst_write(context, full, text, sizeof text, NULL, 0, 0), PST_ERROR_LIMIT,
                 "No space");
    CHECK_STATUS(pst_write_hostinfo(context, read_only), PST_ERROR_ARGUMENT, "cannot write");
    fclose(full);
    fclose(read_only);
}

static void stdout_keeps_the_order_of_the_hosts_own_printf(void) {
    int saved = dup(STDOUT_FILENO), first[] = {0};
    dup2(fileno(file), STDOUT_FILENO);
    if (is_io_rank) printf("own, ");
    pst_status printed = pst_print(context, "100%s, ", first, 1, PST_PRINT_QUIET);
    pst_status formatted = pst_printf(context, first, 1, PST_PRINT_QUIET, "%d%%", 100);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    CHECK_OK(printed);
    CHECK_OK(formatted);
    fputs("own, 100%s, 100%", expected);
}

static void run(const char *name, void (*body)(void)) {
    check_case = name;
    file = tmpfile();
    expected = tmpfile();
    CHECK(file && expected);
    body();
    check_written();
    fclose(file);
    fclose(expected);
}

typedef struct slow_reader {
    int from;
    pthread_t writer;
    size_t arrived;
} slow_reader;

static void ignore_signal(int number) { (void)number; }

/* Signals the writer while it waits for room in the pipe. */
static void *read_slowly(void *argument) {
    slow_reader *reader = argument;
    char part[1 << 14];
    for (ssize_t count = 1; count != 0; reader->arrived += count > 0 ? (size_t)count : 0) {
        for (int twice = 0; twice < 2; twice++) usleep(200), pthread_kill(reader->writer, SIGUSR1);
        count = read(reader->from, part, sizeof part);
    }
    return NULL;
}

static void no_text_is_lost_to_a_signal_or_a_full_pipe(void) {
    static const char text[300000];
    int first = 0, ends[2];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    for (int flags = 0; flags <= O_NONBLOCK; flags += O_NONBLOCK) {
        pthread_t thread;
        CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, flags) == 0);
        slow_reader reader = {ends[0], pthread_self(), 0};
        FILE *slow = fdopen(ends[1], "w");
        CHECK(fputs("own", slow) >= 0);
        if (is_io_rank) CHECK_EQUAL(pthread_create(&thread, NULL, read_slowly, &reader), 0);
        CHECK_OK(pst_write(context, slow, text, sizeof text, &first, 1, PST_PRINT_QUIET));
        fclose(slow);
        if (is_io_rank) CHECK(pthread_join(thread, NULL) == 0 && reader.arrived == 3 + sizeof text);
        close(ends[0]);
    }
}

#define RUN(name) run(#name, name)

int main(int argc, char **argv) {
    const char *io_rank = getenv("PST_IO_RANK");
    MPI_Init(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    rank = pst_rank(context);
    size = pst_size(context);
    CHECK_EQUAL(pst_io_rank(context), io_rank ? atoi(io_rank) : 0);
    is_io_rank = rank == pst_io_rank(context);
    RUN(the_io_rank_never_holds_even_one_ranks_text);
    RUN(one_ranks_bad_argument_fails_all_and_writes_nothing);
    RUN(ranks_that_disagree_are_told_so);
    RUN(a_failed_write_is_reported_on_every_rank);
    RUN(ranks_print_in_rank_order_whoever_comes_first);
    RUN(a_list_gives_the_order_and_may_repeat_a_rank);
    RUN(a_rank_that_is_not_listed_needs_no_text);
    RUN(a_heading_always_starts_a_line);
    RUN(text_stays_text);
    RUN(no_text_is_lost_to_a_signal_or_a_full_pipe);
    RUN(text_of_any_length_is_whole);
    RUN(hostinfo_has_a_line_for_every_rank);
    RUN(stdout_keeps_the_order_of_the_hosts_own_printf);
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
