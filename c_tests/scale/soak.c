// Many steps of random traffic, requests and partitioned rounds, with flat memory and every
// checksum right. SOAK_STEPS says how many.
// RUN: ranks=2,3 env=SOAK_STEPS=8000
// RUN: ranks=2 env=SOAK_STEPS=10000000 args=soak,transport=shm label=slow timeout=3000
// RUN: ranks=2 env=SOAK_STEPS=2000000 args=soak,transport=mpi;exchange=sparse label=slow
// RUN: ranks=4 env=SOAK_STEPS=500000 args=soak,ranks_per_node=2;exchange=by_node label=slow
#include "cases.h"
#include "traffic.h"

enum { PARTITIONS = 8, PARTITION_BYTES = 200 };

typedef struct halo {
    char outgoing[PARTITIONS * PARTITION_BYTES], incoming[PARTITIONS * PARTITION_BYTES];
    pst_channel *sender, *receiver;
} halo;

static void open_halo(halo *h) {
    CHECK_OK(pst_psend_init(context, h->outgoing, PARTITIONS, PARTITION_BYTES, MPI_BYTE, next, 1,
                            &h->sender));
    CHECK_OK(pst_precv_init(context, h->incoming, PARTITIONS / 2, 2 * PARTITION_BYTES, MPI_BYTE,
                            previous, 1, &h->receiver));
}

static void close_halo(halo *h) {
    CHECK_OK(pst_channel_destroy(h->sender));
    CHECK_OK(pst_channel_destroy(h->receiver));
}

static void start_round(halo *h, uint64_t step) {
    CHECK_OK(pst_start(h->receiver));
    CHECK_OK(pst_start(h->sender));
    fill_pattern(h->outgoing, sizeof h->outgoing, seed_of(rank, step));
    for (uint64_t i = 0; i < PARTITIONS; i++)
        CHECK_OK(pst_pready(h->sender, (int)((step + 3 * i) % PARTITIONS)));
}

static void finish_round(halo *h, uint64_t step) {
    CHECK_OK(pst_wait(h->sender));
    CHECK_OK(pst_wait(h->receiver));
    CHECK(has_pattern(h->incoming, sizeof h->incoming, seed_of(previous, step)));
}

/* Sets from one rank to another are numbered, so a lost, repeated or late one shows. */
static uint64_t sets_made[TRAFFIC_MOST_RANKS], sets_served[TRAFFIC_MOST_RANKS];

static int serve_a_set(void *user, const pst_message *message) {
    (void)user;
    CHECK_EQUAL(message->target, sets_served[message->source]++);
    if (message->size % 16 == 0) CHECK_OK(echo(next, message->target));
    check_payload(message);
    return 0;
}

static void make_requests(uint64_t *random) {
    int other = (int)(random_word(random) % (uint64_t)ranks);
    uint64_t choice = random_word(random) % 32;
    if (choice < 4) {
        size_t size = random_word(random) % (random_word(random) % 100 ? 100 : 100000);
        CHECK_OK(post(pst_set, other, OWN, sets_made[other]++, size));
    }
    if (choice == 4 || choice == 0) CHECK_OK(echo(other, *random));
    if (choice == 5) CHECK_OK(pst_flush(postmaster, other));
}

CASE(a_long_soak_keeps_memory_flat_and_every_checksum_right, 1) {
    static halo h;
    traffic t = {.seed = 3, .rarity = 500};
    uint64_t random = (uint64_t)rank, made = 0, served = 0;
    long long settled = 0;
    CHECK(getenv("SOAK_STEPS"));
    uint64_t steps = strtoull(getenv("SOAK_STEPS"), NULL, 10);
    CHECK_OK(pst_on_message(postmaster, OWN, serve_a_set, NULL));
    traffic_start(&t);
    open_halo(&h);
    for (uint64_t step = 0; step < steps; step++) {
        int with_round = mix(0, step) % 8 == 0;
        if (with_round) start_round(&h, step);
        traffic_send(&t);
        make_requests(&random);
        EXCHANGE();
        traffic_check(&t, step);
        if (with_round) finish_round(&h, step);
        if (step % 500 == 0) FENCE();
        if (step % 700 == 0) close_halo(&h), open_halo(&h);
        if (step == steps / 4) settled = resident_bytes();
    }
    FENCE();
    long long growth = resident_bytes() - settled;
    if (rank == 0) printf("%s: memory grew by %lld KiB\n", check_case, growth / 1024);
    CHECK_THAT(growth, <, 4 * MIB);
    for (int other = 0; other < ranks; other++) made += sets_made[other], served += sets_served[other];
    CHECK_EQUAL(host_reduce((long long)(made - served), MPI_SUM), 0);
    close_halo(&h);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
