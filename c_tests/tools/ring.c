/* Ring timing through the C calls. */
// LABEL: alone
// RUN: ranks=1,2,3
// RUN: ranks=4 env=PST_RANKS_PER_NODE=2
#include <postillion.h>

#include "check.h"

static pst_context *context;
static int rank, size;

static void check_circuit(const pst_circuit *circuit, size_t bytes, uint64_t tests) {
    CHECK(circuit);
    CHECK_EQUAL(circuit->bytes, bytes);
    CHECK_EQUAL(circuit->tests, tests);
    CHECK(0 <= circuit->min_us && circuit->min_us <= circuit->median_us);
    CHECK(circuit->median_us <= circuit->p99_us && circuit->p99_us <= circuit->max_us);
    CHECK(circuit->min_us <= circuit->avg_us && circuit->avg_us <= circuit->max_us);
    CHECK(circuit->max_us > 0);
}

static void the_default_is_three_sizes_a_thousand_times(void) {
    pst_ring *ring;
    if (size > 2) return;
    CHECK_OK(pst_ring_time(context, PST_VIA_MPI, NULL, 0, 0, PST_RING_NO_HOPS, &ring));
    for (size_t i = 0; i < 3; i++) check_circuit(pst_ring_circuit(ring, i), 2000 * i, 1000);
    CHECK(!pst_ring_circuit(ring, 3) && !pst_ring_hop(ring, 0));
    CHECK(!strstr(pst_ring_report(ring), "hop"));
    pst_ring_destroy(ring);
}

static void every_way_gives_every_rank_the_same_report(void) {
    const char *names[] = {"via mpi", "via postmaster", "via partitioned"};
    size_t sizes[] = {70001, 0, 3};
    char host[MPI_MAX_PROCESSOR_NAME], first[4096];
    int length, per_node = getenv("PST_RANKS_PER_NODE") ? 2 : size;
    MPI_Get_processor_name(host, &length);
    for (uint32_t via = PST_VIA_MPI; via <= PST_VIA_PARTITIONED; via++) {
        pst_ring *ring;
        CHECK_OK(pst_ring_time(context, via, sizes, 3, 7, 0, &ring));
        for (size_t i = 0; i < 3; i++) check_circuit(pst_ring_circuit(ring, i), sizes[i], 7);
        for (int from = 0; from < size; from++) {
            const pst_hop *hop = pst_ring_hop(ring, (size_t)from);
            CHECK(hop && hop->from == from && hop->to == (from + 1) % size);
            CHECK(!strcmp(hop->from_host, host) && !strcmp(hop->to_host, host));
            CHECK_EQUAL(hop->within_node, hop->from / per_node == hop->to / per_node);
            CHECK(hop->latency_us >= 0 && hop->latency_us < 60e6 && hop->slowdown >= 1);
        }
        CHECK(!pst_ring_hop(ring, (size_t)size));
        CHECK_CONTAINS(pst_ring_report(ring), names[via]);
        snprintf(first, sizeof first, "%s", pst_ring_report(ring));
        MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
        CHECK(!strcmp(first, pst_ring_report(ring)));
        pst_ring_destroy(ring);
    }
}

static void one_ranks_bad_argument_fails_all(void) {
    pst_ring *ring = NULL;
    int last = rank == size - 1;
    size_t absurd = SIZE_MAX, too_large = (size_t)1 << 46;
    CHECK_STATUS(pst_ring_time(NULL, 0, NULL, 0, 0, 0, &ring), PST_ERROR_ARGUMENT, "NULL");
    CHECK_STATUS(pst_ring_time(context, 0, NULL, 0, 0, 0, last ? NULL : &ring), PST_ERROR_ARGUMENT,
                 "`out`");
    CHECK_STATUS(pst_ring_time(context, last ? 3 : 0, NULL, 0, 0, 0, &ring), PST_ERROR_ARGUMENT,
                 "PST_VIA_MPI");
    CHECK_STATUS(pst_ring_time(context, 0, NULL, 2, 0, 0, &ring), PST_ERROR_ARGUMENT, "`sizes`");
    CHECK_STATUS(pst_ring_time(context, 0, NULL, 0, 0, 64, &ring), PST_ERROR_ARGUMENT, "flags");
    CHECK_STATUS(pst_ring_time(context, 0, NULL, 0, UINT64_MAX, 0, &ring), PST_ERROR_LIMIT,
                 "tests");
    for (uint32_t via = PST_VIA_MPI; via <= PST_VIA_PARTITIONED; via++) {
        CHECK_STATUS(pst_ring_time(context, via, &absurd, 1, 1, 0, &ring), PST_ERROR_LIMIT,
                     "memory");
        CHECK_STATUS(pst_ring_time(context, via, &too_large, 1, 1, 0, &ring), PST_ERROR_LIMIT,
                     "memory");
    }
    CHECK(!ring && !pst_ring_circuit(NULL, 0) && !pst_ring_hop(NULL, 0) && !pst_ring_report(NULL));
    pst_ring_destroy(NULL);
}

static void ranks_that_disagree_are_told_so(void) {
    pst_ring *ring;
    size_t own = rank == 1 ? 501 : 500;
    if (size == 1) return;
    CHECK_STATUS(pst_ring_time(context, 0, &own, 1, 1, 0, &ring), PST_ERROR_MISMATCH, "[501]");
    CHECK_CONTAINS(pst_last_error(), "[500]");
    CHECK_STATUS(pst_ring_time(context, 0, NULL, 0, own, 0, &ring), PST_ERROR_MISMATCH, "501");
    CHECK_STATUS(pst_ring_time(context, rank == 1, NULL, 0, 1, 0, &ring), PST_ERROR_MISMATCH,
                 "postmaster");
}

static void one_ranks_max_buffer_fails_all_instead_of_hanging(void) {
    pst_context *capped;
    pst_ring *ring;
    size_t bytes = 1 << 20;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, rank == size - 1 ? "max_buffer=64K" : "", &capped));
    CHECK_STATUS(pst_ring_time(capped, PST_VIA_POSTMASTER, &bytes, 1, 1, 0, &ring), PST_ERROR_LIMIT,
                 "max_buffer");
    CHECK_OK(pst_context_destroy(capped));
}

#define RUN(name) (check_case = #name, name())

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    rank = pst_rank(context);
    size = pst_size(context);
    RUN(one_ranks_bad_argument_fails_all);
    RUN(ranks_that_disagree_are_told_so);
    RUN(one_ranks_max_buffer_fails_all_instead_of_hanging);
    RUN(the_default_is_three_sizes_a_thousand_times);
    RUN(every_way_gives_every_rank_the_same_report);
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
