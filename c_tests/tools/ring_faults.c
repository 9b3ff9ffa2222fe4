/* Ring timing finds faults that are planted under it, through MPI's profiling interface. */
// LABEL: alone
// RUN: ranks=4
#define _GNU_SOURCE
#include <postillion.h>
#include <unistd.h>

#include "check.h"

static pst_context *context;
static int rank;

/* What happens to the messages of `bytes` that rank `from` sends to rank `to`. */
static struct fault {
    int from, to, bytes;
    int only;     /* only to the message of this number, from 1; or 0 for all */
    int corrupts; /* flips a bit of the last byte */
    int loses;    /* sends none of the payload */
    unsigned delay_us;
    int seen;
} fault;

/* Returns how many bytes to send. */
static int strike(const void *data, int count, int to) {
    if (rank != fault.from || to != fault.to || count != fault.bytes) return count;
    if (++fault.seen != fault.only && fault.only) return count;
    if (fault.corrupts) ((char *)data)[count - 1] ^= 4;
    usleep(fault.delay_us);
    return fault.loses ? 0 : count;
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    return PMPI_Send(data, strike(data, count, to), type, to, tag, comm);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request) {
    return PMPI_Isend(data, strike(data, count, to), type, to, tag, comm, request);
}

static pst_status time_with(struct fault planted, uint32_t flags, pst_ring **ring) {
    size_t bytes = 1237;
    fault = planted;
    return pst_ring_time(context, PST_VIA_MPI, &bytes, 1, 10, flags, ring);
}

static void one_flipped_bit_in_one_circuit_fails_the_run(void) {
    pst_ring *ring;
    struct fault flip = {.from = 2, .to = 3, .bytes = 1237, .only = 7, .corrupts = 1};
    CHECK_STATUS(time_with(flip, PST_RING_NO_HOPS, &ring), PST_ERROR_MPI, "byte 1236 of 1237");
}

static void a_payload_that_never_arrives_fails_the_run(void) {
    for (int from = 0; from < 4; from++) {
        pst_ring *ring;
        struct fault loss = {.from = from, .to = (from + 1) % 4, .bytes = 1237, .loses = 1};
        CHECK_STATUS(time_with(loss, PST_RING_NO_HOPS, &ring), PST_ERROR_MPI, "payload");
    }
}

static void a_circuit_includes_every_hop(void) {
    pst_ring *ring;
    struct fault delay = {.from = 3, .to = 0, .bytes = 1237, .delay_us = 5000};
    CHECK_OK(time_with(delay, PST_RING_NO_HOPS, &ring));
    CHECK_THAT(pst_ring_circuit(ring, 0)->min_us, >=, 5000);
    pst_ring_destroy(ring);
}

static void the_slow_hop_is_named(void) {
    pst_ring *ring;
    /* Against the ring's direction, which the circuits never take. */
    struct fault narrow = {.from = 2, .to = 1, .bytes = 1 << 20, .delay_us = 150000};
    CHECK_OK(time_with(narrow, 0, &ring));
    const pst_hop *hop = pst_ring_hop(ring, 1);
    CHECK(hop->slow && hop->bytes_per_second < 2 * (1 << 20) / 0.1);
    CHECK_CONTAINS(pst_ring_report(ring), "Slow hop: rank 1 on ");
    for (size_t i = 0; i < 4; i++) {
        double other = pst_ring_hop(ring, i)->bytes_per_second;
        CHECK(other == 0 || other >= hop->bytes_per_second);
    }
    pst_ring_destroy(ring);
}

static void a_rank_that_stops_ends_the_run_on_all_in_time(void) {
    pst_ring *ring;
    pst_context *usual = context;
    struct fault stop = {.from = 1, .to = 2, .bytes = 1237, .only = 3, .delay_us = 2000000};
    int timed_out, any_timed_out;
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, "timeout=1", &context));
    pst_status status = time_with(stop, PST_RING_NO_HOPS, &ring);
    /* A rank may hear that another has given up before its own time runs out. */
    timed_out = status == PST_ERROR_TIMEOUT;
    CHECK(timed_out || status == PST_ERROR_STATE);
    CHECK_CONTAINS(pst_last_error(), "has waited 1 s in pst_ring_time for rank");
    MPI_Allreduce(&timed_out, &any_timed_out, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CHECK(any_timed_out);
    CHECK_OK(pst_context_destroy(context));
    context = usual;
}

#define RUN(name) (check_case = #name, name())

int main(int argc, char **argv) {
    fault.from = -1;
    MPI_Init(&argc, &argv);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    rank = pst_rank(context);
    RUN(one_flipped_bit_in_one_circuit_fails_the_run);
    RUN(a_payload_that_never_arrives_fails_the_run);
    RUN(a_circuit_includes_every_hop);
    RUN(the_slow_hop_is_named);
    RUN(a_rank_that_stops_ends_the_run_on_all_in_time);
    CHECK_OK(pst_context_destroy(context));
    MPI_Finalize();
    return 0;
}
