/* Two ranks swap a halo in each step: fill a buffer from the edge, exchange, copy to the ghosts. */
#include "harness.h"
#include "limit.h"

#include <postillion.h>

enum { HALO_HANDLER = 1 };

typedef struct swapper {
    void (*swap)(struct swapper *);
    size_t bytes;
    uint64_t step;
    uint64_t *edge, *ghosts, *out, *in;
    mailboxes boxes;
    pst_postmaster *postmaster;
} swapper;

static double run_swaps(void *state, long iterations) {
    swapper *s = state;
    size_t last = s->bytes / sizeof *s->edge - 1;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        uint64_t mine = 2 * ++s->step + (uint64_t)bench.rank, theirs = mine ^ 1;
        s->edge[0] = s->edge[last / 2] = s->edge[last] = mine;
        s->swap(s);
        BENCH_REQUIRE(s->ghosts[0] == theirs && s->ghosts[last / 2] == theirs &&
                      s->ghosts[last] == theirs);
    }
    return MPI_Wtime() - start;
}

static void swap_by_sendrecv(swapper *s) {
    int peer = 1 - bench.rank;
    memcpy(s->out, s->edge, s->bytes);
    MPI_Sendrecv(s->out, (int)s->bytes, MPI_BYTE, peer, 0, s->in, (int)s->bytes, MPI_BYTE, peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    memcpy(s->ghosts, s->in, s->bytes);
}

static void swap_at_the_limit(swapper *s) {
    mailbox *out = mailbox_for(&s->boxes, bench.rank, 1 - bench.rank, s->step);
    mailbox *in = mailbox_for(&s->boxes, 1 - bench.rank, bench.rank, s->step);
    memcpy(out->bytes, s->edge, s->bytes);
    publish(&out->step, s->step);
    await(&s->boxes, &in->step, s->step);
    memcpy(s->ghosts, in->bytes, s->bytes);
}

static int copy_out(void *ghosts, const pst_message *message) {
    memcpy(ghosts, message->data, message->size);
    return 0;
}

static void swap_by_postillion(swapper *s) {
    void *out;
    BENCH_OK(pst_reserve(s->postmaster, 1 - bench.rank, HALO_HANDLER, 0, s->bytes, &out));
    memcpy(out, s->edge, s->bytes);
    BENCH_OK(pst_exchange(s->postmaster));
}

static uint64_t *zeroed(size_t bytes) {
    uint64_t *words = aligned_alloc(64, bytes);
    BENCH_REQUIRE(words);
    return memset(words, 0, bytes);
}

static void bench_halo_row(const char *name, size_t bytes, double target) {
    if (!bench_wants(name)) return;
    swapper ours = {swap_by_postillion, bytes, .edge = zeroed(bytes), .ghosts = zeroed(bytes)};
    swapper by_hand = ours, limit = ours;
    by_hand.swap = swap_by_sendrecv;
    by_hand.out = zeroed(bytes);
    by_hand.in = zeroed(bytes);
    limit.swap = swap_at_the_limit;
    limit.boxes = mailboxes_open(bytes);
    pst_context *context;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    BENCH_OK(pst_postmaster_create(context, &ours.postmaster));
    BENCH_OK(pst_on_message(ours.postmaster, HALO_HANDLER, copy_out, ours.ghosts));

    const bench_variant variants[] = {
        {"sendrecv", BENCH_BASELINE, run_swaps, &by_hand},
        {"postillion", BENCH_POSTILLION, run_swaps, &ours},
        {"limit", BENCH_LIMIT, limit.boxes.base ? run_swaps : NULL, &limit},
    };
    bench_row(name, target, variants, 3);

    BENCH_OK(pst_postmaster_destroy(ours.postmaster));
    BENCH_OK(pst_context_destroy(context));
    mailboxes_close(&limit.boxes);
    free(by_hand.out);
    free(by_hand.in);
    free(ours.edge);
    free(ours.ghosts);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    bench_halo_row("halos/64 B", 64, bench_target(1.5, 0.7, 0.95));
    bench_halo_row("halos/1 KiB", 1 << 10, bench_target(1.4, 0.7, 0.95));
    bench_halo_row("halos/16 KiB", 16 << 10, bench_target(1.6, 0.95, 0.95));
    bench_halo_row("halos/256 KiB", 256 << 10, bench_target(1.5, 0.95, 0.95));
    bench_halo_row("halos/4 MiB", 4 << 20, bench_target(1.7, 0.95, 0.95));
    MPI_Finalize();
    return 0;
}
