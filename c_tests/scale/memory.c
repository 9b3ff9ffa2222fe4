// Memory follows the traffic: little when idle, none new in a steady step, less after a burst.
// RUN: ranks=2,3 timeout=240
#define _GNU_SOURCE
#include "cases.h"

#include <dlfcn.h>
#include <errno.h>

/* The allocator's entry points are replaced, to count the calls that the library makes. */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static _Thread_local int counting;
static long allocations;

static void count_allocation(void *caller) {
    Dl_info found;
    if (counting && dladdr(caller, &found) && strstr(found.dli_fname, "libpostillion")) allocations++;
}

void *malloc(size_t size) {
    count_allocation(__builtin_return_address(0));
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    count_allocation(__builtin_return_address(0));
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size) {
    count_allocation(__builtin_return_address(0));
    return __libc_realloc(old, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    count_allocation(__builtin_return_address(0));
    return (*out = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}

static int count_message(void *count, const pst_message *message) {
    (void)message;
    ++*(size_t *)count;
    return 0;
}

static size_t delivered;

static void take_steps(int steps, size_t messages) {
    CHECK_OK(pst_on_message(postmaster, OWN, count_message, &delivered));
    for (int step = 0; step < steps; step++) {
        delivered = 0;
        for (uint64_t i = 0; i < messages; i++) CHECK_OK(pst_send(postmaster, next, OWN, i, &i, 8));
        EXCHANGE();
        CHECK_EQUAL(delivered, messages);
    }
}

static void take_varied_steps(int steps, pst_writer *writer, size_t messages) {
    static const char bytes[600];
    for (int step = 0; step < steps; step++) {
        CHECK_OK(pst_send(postmaster, PST_ALL_RANKS, OWN + 1, 0, bytes, sizeof bytes));
        CHECK_OK(pst_lane_send(lane_at(1), previous, OWN + 1, 0, bytes, 20));
        CHECK_OK(pst_reduce_double(postmaster, 0, PST_OP_MIN, step));
        CHECK_OK(pst_reduce_double(postmaster, 1, PST_OP_SUM, 0.1));
        for (uint64_t i = 0; i < messages; i++) CHECK_OK(pst_push(writer, &i, sizeof i));
        take_steps(1, messages);
    }
}

/* Returns the library's allocations in 500 steps, after a warm-up. `writer` asks for varied steps. */
static long allocations_when_steady(pst_writer *writer, size_t messages) {
    counting = 0;
    for (int turn = 0; turn <= 6 * ranks; turn++) {
        int steps = turn == 6 * ranks ? 500 : turn % 6 == 5 ? 50 : 1;
        /* Each rank lags in turn, so that the warm-up has seen the widest gap between them. */
        if (turn / 6 == rank) pause_for(0.0003);
        allocations = 0;
        counting = turn == 6 * ranks;
        if (writer) take_varied_steps(steps, writer, messages);
        else take_steps(steps, messages);
    }
    counting = 0;
    return allocations;
}

CASE(a_steady_step_through_shared_memory_allocates_nothing, 1) {
    if (ranks != 2 || strcmp(path, " exchange=direct")) return;
    /* The scheduler may still bring a gap between the ranks that the warm-up missed. */
    for (size_t messages = 1; messages <= 2500; messages *= 50)
        for (int tries = 1; host_reduce(allocations_when_steady(NULL, messages), MPI_MAX); tries++)
            CHECK_THAT(tries, <, 4);
}

CASE(no_kind_of_steady_step_keeps_allocating, 1) {
    pst_stream *stream;
    pst_writer *writer;
    size_t others = 0;
    allocations = 0;
    counting = 1;
    CHECK_OK(pst_on_message(postmaster, OWN + 1, count_message, &others));
    CHECK_OK(pst_stream_open(postmaster, 1, sizeof(uint64_t), &stream));
    CHECK_OK(pst_writer_open(stream, lane_at(0), next, &writer));
    CHECK_THAT(allocations, >, 0);
    /* A list may still grow once, when frames first arrive in an order that the warm-up missed. */
    for (size_t messages = 1; messages <= 1500; messages *= 1500)
        for (int tries = 1; host_reduce(allocations_when_steady(writer, messages), MPI_MAX); tries++)
            CHECK_THAT(tries, <, 8);
}

static long long our_resident_bytes(void) {
#ifdef I_MPI_VERSION
    /* Intel MPI keeps the shared pages that large messages have passed through. */
    if (path_has("transport=mpi") || path_has("ranks_per_node"))
        return 1024 * proc_number("/proc/self/status", "RssAnon:");
#endif
    return resident_bytes();
}

/* Memory does not depend on the algorithm enough to pay for trying each. */
static int on_the_usual_algorithm(void) { return !path_has("exchange=") || path_has("=direct"); }

CASE_WITH(memory_returns_to_near_its_old_level_after_a_burst, 1, "") {
    if (!on_the_usual_algorithm() && !(path_has("by_node") && path_has("ranks_per_node"))) return;
    take_steps(20, 1000);
    long long usual = our_resident_bytes();
    take_steps(1, 1000000);
    CHECK_THAT(counters().peak_memory, >, 8 * MIB);
    take_steps(300, 1000);
    CHECK_THAT(counters().memory, <, 2 * MIB);
    CHECK_THAT(our_resident_bytes() - usual, <, 4 * MIB);
}

CASE_WITH(memory_returns_after_a_burst_of_sets, 1, "") {
    static const char bytes[1000];
    size_t served = 0;
    if (!on_the_usual_algorithm()) return;
    CHECK_OK(pst_on_message(postmaster, OWN + 1, count_message, &served));
    take_steps(20, 10);
    long long usual = our_resident_bytes();
    for (int i = 0; i < 30000; i++)
        CHECK_OK(pst_set(postmaster, next, OWN + 1, 0, bytes, sizeof bytes));
    FENCE();
    CHECK_EQUAL(served, 30000);
    take_steps(300, 10);
    CHECK_THAT(our_resident_bytes() - usual, <, 6 * MIB);
}

static void queue_messages(uint32_t count) { take_steps(3, count); }

static void register_handlers(uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        CHECK_OK(pst_on_message(postmaster, UINT32_MAX - i * 40503, log_message, NULL));
}

static void use_lanes(uint32_t count) {
    for (uint32_t i = 0; i < count; i++) send_on_lane(lane_at(i), next, 1, 8);
    EXCHANGE();
}

static void begin_gets(uint32_t count) {
    pst_ticket ticket;
    for (uint32_t i = 0; i < count; i++)
        CHECK_OK(pst_get_begin(postmaster, next, ECHO, 0, &i, sizeof i, &ticket));
    FENCE();
}

CASE_WITH(ten_times_the_work_takes_memory_in_proportion, 1, "") {
    const struct {
        void (*work)(uint32_t);
        uint32_t count;
        long long most_bytes_each;
    } loads[] = {{queue_messages, 50000, 160},
                 {register_handlers, 10000, 160},
                 {use_lanes, 100, 32 * KIB},
                 /* Open MPI keeps up to 1 KiB for a reply that arrives early. */
                 {begin_gets, 5000, 1500}};
    if (!on_the_usual_algorithm()) return;
    for (int i = 0; i < 8; i++) {
        uint32_t count = loads[i / 2].count * (i % 2 ? 10 : 1);
        close_postmaster();
        postmaster = open_postmaster(context);
        long long before = our_resident_bytes();
        loads[i / 2].work(count);
        CHECK_THAT(our_resident_bytes() - before, <, count * loads[i / 2].most_bytes_each + MIB);
    }
}

/* The hardest case for exact sums: the ranks' terms are too far apart for two doubles to hold. */
CASE(an_allreduce_of_two_million_doubles_takes_under_200_mib_all_included, 2) {
    enum { COUNT = 2000000 };
    if (!on_the_usual_algorithm()) return;
    double *in = malloc(2 * COUNT * sizeof *in), *out = in + COUNT;
    FILE *peak = fopen("/proc/self/clear_refs", "w");
    CHECK(in && peak && fputs("5", peak) >= 0 && !fclose(peak));
    for (int i = 0; i < COUNT; i++) in[i] = rank == 0 ? 1e200 : rank == 1 ? 1 : 1e-200;
    CHECK_OK(pst_allreduce(context, in, out, COUNT, PST_TYPE_DOUBLE, PST_OP_SUM));
    CHECK(out[0] == 1e200 && out[COUNT - 1] == 1e200);
    CHECK_THAT(1024 * proc_number("/proc/self/status", "VmHWM:"), <, 200 * MIB);
    free(in);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
