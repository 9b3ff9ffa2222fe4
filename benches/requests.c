/* Rank 0 makes requests of 8 bytes, and rank 1 serves them: one get at a time, a burst of sets
 * that ends with a fence, and a burst of gets that are all in flight at once. By hand, a burst is
 * one packed message. A message for each request, which leaves as early as ours, is shown aside. */
#include "by_hand.h"
#include "limit.h"

#include <postillion.h>

enum { BURST = 1000 };

typedef struct requester {
    void (*ask)(struct requester *), (*serve)(struct requester *);
    uint32_t n;
    int sets;
    /* Sets add up at the server, and gets at the maker. */
    uint64_t round, sum, served;
    mailboxes boxes;
    pst_context *context;
    pst_postmaster *postmaster;
} requester;

static uint64_t answer(void *user, uint64_t target, const void *arguments) {
    uint64_t value = 0;
    (void)user;
    absorb(&value, target, arguments);
    return value;
}

static double run_requests(void *state, long iterations) {
    requester *r = state;
    uint64_t from = r->round, n = r->n;
    hand_handlers[HANDLER] = (hand_handler){r->sets ? absorb : answer, &r->sum};
    r->sum = r->served = 0;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        r->round++;
        (bench.rank == 0 ? r->ask : r->serve)(r);
    }
    double seconds = MPI_Wtime() - start;
    if (r->postmaster) BENCH_OK(pst_fence(r->postmaster));
    uint64_t expected = sum_of_values(from, r->round, 0, n) + (r->round - from) * (n * (n - 1) / 2);
    BENCH_REQUIRE(r->sum == (bench.rank == r->sets ? expected : 0));
    return bench.rank == 0 ? seconds : 0;
}

/* One MPI message for each request and each reply. */

static void send_records(const requester *r) {
    uint64_t first = first_value(r->round, 0);
    for (uint32_t i = 0; i < r->n; i++) {
        record request = {HANDLER, i, first + i};
        MPI_Send(&request, sizeof request, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
}

static void ask_each(requester *r) {
    static uint64_t values[BURST];
    static MPI_Request replies[BURST];
    static MPI_Status statuses[BURST];
    if (r->sets) {
        send_records(r);
        MPI_Barrier(MPI_COMM_WORLD);
        return;
    }
    for (uint32_t i = 0; i < r->n; i++)
        MPI_Irecv(&values[i], 1, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD, &replies[i]);
    send_records(r);
    MPI_Waitall((int)r->n, replies, statuses);
    for (uint32_t i = 0; i < r->n; i++) r->sum += values[i];
}

static void serve_each(requester *r) {
    for (uint32_t i = 0; i < r->n; i++) {
        record request;
        MPI_Recv(&request, sizeof request, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        uint64_t value = dispatch(&request);
        if (!r->sets) MPI_Send(&value, 1, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD);
    }
    if (r->sets) MPI_Barrier(MPI_COMM_WORLD);
}

/* One MPI message for all requests. Then one for all replies, or after sets a barrier. */

static record packed[BURST];
static uint64_t packed_replies[BURST];

static void ask_packed(requester *r) {
    uint64_t first = first_value(r->round, 0);
    int n = (int)r->n;
    for (uint32_t i = 0; i < r->n; i++) packed[i] = (record){HANDLER, i, first + i};
    MPI_Send(packed, n * (int)sizeof *packed, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (r->sets) {
        MPI_Barrier(MPI_COMM_WORLD);
        return;
    }
    MPI_Recv(packed_replies, n, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) r->sum += packed_replies[i];
}

static void serve_packed(requester *r) {
    int n = (int)r->n;
    MPI_Recv(packed, n * (int)sizeof *packed, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (r->sets) {
        for (int i = 0; i < n; i++) dispatch(&packed[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        return;
    }
    for (int i = 0; i < n; i++) packed_replies[i] = dispatch(&packed[i]);
    MPI_Send(packed_replies, n, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD);
}

/* The limit: every request and reply is visible as soon as it is made, by a flag of its own. */

typedef struct slot {
    _Atomic uint32_t round;
    uint16_t handler, target;
    uint64_t value;
} slot;

static slot *slots_from(const requester *r, int rank) {
    return (slot *)mailbox_for(&r->boxes, rank, 1 - rank, 0)->bytes;
}

static void ask_at_the_limit(requester *r) {
    slot *requests = slots_from(r, 0), *replies = slots_from(r, 1);
    uint64_t round = r->round, first = first_value(round, 0);
    uint32_t n = r->n;
    for (uint32_t i = 0; i < n; i++) {
        requests[i].handler = HANDLER;
        requests[i].target = (uint16_t)i;
        requests[i].value = first + i;
        publish(&requests[i].round, round);
    }
    for (uint32_t i = r->sets ? n - 1 : 0; i < n; i++) {
        await(&r->boxes, &replies[i].round, round);
        r->sum += replies[i].value;
    }
}

static void serve_at_the_limit(requester *r) {
    slot *requests = slots_from(r, 0), *replies = slots_from(r, 1);
    uint64_t round = r->round;
    for (uint32_t i = 0, n = r->n; i < n; i++) {
        await(&r->boxes, &requests[i].round, round);
        record request = {requests[i].handler, requests[i].target, requests[i].value};
        uint64_t value = dispatch(&request);
        if (r->sets && i + 1 < n) continue;
        replies[i].value = value;
        publish(&replies[i].round, round);
    }
}

/* Postillion */

static int on_set(void *user, const pst_message *message) {
    return (int)absorb(&((requester *)user)->sum, message->target, message->data);
}

static int on_get(void *user, const pst_message *message, pst_reply *reply) {
    uint64_t value = answer(user, message->target, message->data);
    ((requester *)user)->served++;
    return pst_reply_append(reply, &value, sizeof value);
}

static void ask_by_get(requester *r) {
    uint64_t argument = first_value(r->round, 0), value;
    size_t size;
    BENCH_OK(pst_get(r->postmaster, 1, HANDLER, 0, &argument, sizeof argument, &value, sizeof value,
                     &size));
    r->sum += value;
}

static void ask_by_sets(requester *r) {
    uint64_t first = first_value(r->round, 0);
    for (uint32_t i = 0; i < r->n; i++) {
        uint64_t value = first + i;
        BENCH_OK(pst_set(r->postmaster, 1, HANDLER, i, &value, sizeof value));
    }
    BENCH_OK(pst_fence(r->postmaster));
}

static void ask_in_flight(requester *r) {
    static pst_ticket tickets[BURST];
    uint64_t first = first_value(r->round, 0), value;
    size_t size;
    for (uint32_t i = 0; i < r->n; i++) {
        value = first + i;
        BENCH_OK(pst_get_begin(r->postmaster, 1, HANDLER, i, &value, sizeof value, &tickets[i]));
    }
    for (uint32_t i = 0; i < r->n; i++) {
        BENCH_OK(pst_get_end(r->postmaster, tickets[i], &value, sizeof value, &size));
        r->sum += value;
    }
}

static void serve_by_polling(requester *r) {
    while (r->served < r->n) BENCH_OK(pst_poll(r->context));
    r->served -= r->n;
}

/* The fence that ends run_requests does the serving. */
static void serve_by_waiting(requester *r) { (void)r; }

static void serve_by_fencing(requester *r) { BENCH_OK(pst_fence(r->postmaster)); }

static void bench_request_row(const char *name, const char *settings, double target,
                              requester ours) {
    if (!bench_wants(name)) return;
    requester together = {ask_packed, serve_packed, ours.n, .sets = ours.sets};
    requester each = {ask_each, serve_each, ours.n, .sets = ours.sets};
    requester limit = {ask_at_the_limit, serve_at_the_limit, ours.n, .sets = ours.sets};
    limit.boxes = mailboxes_open(ours.n * sizeof(slot));
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, settings, &ours.context));
    BENCH_OK(pst_postmaster_create(ours.context, &ours.postmaster));
    BENCH_OK(pst_on_message(ours.postmaster, HANDLER, on_set, &ours));
    BENCH_OK(pst_on_get(ours.postmaster, HANDLER, on_get, &ours));

    const bench_variant variants[] = {
        {ours.n > 1 ? "packed" : "send+recv", BENCH_BASELINE, run_requests, &together},
        {"send-each", BENCH_ASIDE, ours.n > 1 ? run_requests : NULL, &each},
        {"postillion", BENCH_POSTILLION, run_requests, &ours},
        {"limit", BENCH_LIMIT, limit.boxes.base ? run_requests : NULL, &limit},
    };
    bench_row(name, target, variants, 4);

    BENCH_OK(pst_postmaster_destroy(ours.postmaster));
    BENCH_OK(pst_context_destroy(ours.context));
    mailboxes_close(&limit.boxes);
}

int main(int argc, char **argv) {
    const requester polled = {ask_by_get, serve_by_polling, .n = 1};
    const requester awaited = {ask_by_get, serve_by_waiting, .n = 1};
    const requester sets = {ask_by_sets, serve_by_fencing, BURST, .sets = 1};
    const requester gets = {ask_in_flight, serve_by_polling, .n = BURST};
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    const double get = bench_target(1.4, 0.75, 0.95);
    bench_request_row("requests/get, server polls", NULL, get, polled);
    bench_request_row("requests/get, server waits", NULL, get, awaited);
    bench_request_row("requests/get, join=on", "join=on", get, polled);
    bench_request_row("requests/1000 sets", NULL, 0, sets);
    bench_request_row("requests/1000 sets, join=on", "join=on", bench_target(0.8, 0.5, 0.5), sets);
    bench_request_row("requests/1000 gets in flight", NULL, 0, gets);
    MPI_Finalize();
    return 0;
}
