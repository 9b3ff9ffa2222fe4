/* Seeded random steps. Any rank can work out what any other sends, so each checks its deliveries
 * and their order against a model that knows nothing of transports or algorithms. */
#ifndef POSTILLION_TESTS_TRAFFIC_H
#define POSTILLION_TESTS_TRAFFIC_H

#include "mail.h"

enum { TRAFFIC = 1000, TRAFFIC_LANES = 3, TRAFFIC_MOST_BYTES = 100000, TRAFFIC_MOST_RANKS = 64 };

typedef struct traffic {
    uint64_t seed;
    uint64_t rarity; /* about one message in this many is large */
    /* Bit r of reach(source) is set if source may send to r. NULL: anyone may, and may broadcast. */
    uint64_t (*reach)(int source);
    uint64_t delivered; /* a hash of this step's deliveries so far */
    pst_stream *stream;
} traffic;

typedef struct letter {
    int to; /* a rank, PST_ALL_RANKS or PST_OTHER_RANKS; below 0 for a multicast */
    uint64_t recipients, target;
    size_t size;
} letter;

/* Returns how many letters a lane sends in a step, and starts `state` for traffic_letter. */
static inline int traffic_plan(const traffic *t, uint64_t step, int source, int lane,
                               uint64_t *state) {
    *state = mix(mix(mix(t->seed, step), (uint64_t)source), (uint64_t)lane);
    int silent_step = mix(t->seed, step) % 8 == 0;
    return silent_step || random_word(state) % 2 ? 0 : (int)(random_word(state) % 6);
}

static inline letter traffic_letter(const traffic *t, int source, uint64_t *state) {
    uint64_t everyone = UINT64_MAX >> (64 - ranks), self = 1ull << source;
    uint64_t allowed = t->reach ? t->reach(source) | self : everyone, way = random_word(state) % 8;
    letter made = {.to = (int)(random_word(state) % (uint64_t)ranks)};
    if (!(allowed >> made.to & 1)) made.to = source;
    made.recipients = 1ull << made.to;
    if (way == 0) made.to = -1, made.recipients = random_word(state) & allowed;
    if (way == 1 && !t->reach) made.to = PST_ALL_RANKS, made.recipients = everyone;
    if (way == 2 && !t->reach) made.to = PST_OTHER_RANKS, made.recipients = everyone & ~self;
    made.target = random_word(state);
    made.target >>= made.target % 64;
    size_t bound = random_word(state) % t->rarity ? 50 : TRAFFIC_MOST_BYTES;
    made.size = random_word(state) % bound;
    return made;
}

static inline uint64_t traffic_note(uint64_t hash, int source, uint32_t lane, uint64_t target,
                                    size_t size) {
    return mix(mix(mix(mix(hash, (uint64_t)source), lane), target), size);
}

static inline int traffic_handler(void *user, const pst_message *message) {
    traffic *t = user;
    check_payload(message);
    t->delivered = traffic_note(mix(t->delivered, message->step), message->source, message->lane,
                                message->target, message->size);
    return 0;
}

static inline void traffic_start(traffic *t) {
    CHECK_THAT(ranks, <=, TRAFFIC_MOST_RANKS);
    CHECK_OK(pst_on_message(postmaster, TRAFFIC, traffic_handler, t));
    CHECK_OK(pst_stream_open(postmaster, TRAFFIC, sizeof(uint64_t), &t->stream));
}

static inline void traffic_post(const traffic *t, pst_lane *lane, letter l) {
    static char scratch[TRAFFIC_MOST_BYTES];
    void *data = scratch;
    int in_place = l.to >= 0 && l.target % 2, list[TRAFFIC_MOST_RANKS], count = 0;
    if (in_place) CHECK_OK(pst_lane_reserve(lane, l.to, TRAFFIC, l.target, l.size, &data));
    fill_pattern(data, l.size, seed_of(rank, l.target));
    if (l.to < 0) {
        for (int to = last; to >= 0; to--)
            if (l.recipients >> to & 1) list[count++] = to;
        CHECK_OK(pst_lane_multicast(lane, list, count, TRAFFIC, l.target, data, l.size));
        return;
    }
    if (!in_place) CHECK_OK(pst_lane_send(lane, l.to, TRAFFIC, l.target, data, l.size));
    /* Each letter's target also goes the same way as an item of the stream. */
    pst_writer *writer;
    CHECK_OK(pst_writer_open(t->stream, lane, l.to, &writer));
    CHECK_OK(pst_push(writer, &l.target, sizeof l.target));
}

static inline int traffic_reduces(const traffic *t, uint64_t step) {
    return mix(t->seed, step) % 3 == 0;
}

/* Queues this rank's share of the step that is being filled. */
static inline void traffic_send(const traffic *t) {
    uint64_t step = pst_step(postmaster), state;
    for (int lane = TRAFFIC_LANES - 1; lane >= 0; lane--)
        for (int left = traffic_plan(t, step, rank, lane, &state); left > 0; left--)
            traffic_post(t, lane_at((uint32_t)lane), traffic_letter(t, rank, &state));
    if (traffic_reduces(t, step))
        CHECK_OK(pst_reduce_int64(postmaster, 0, PST_OP_SUM, (int64_t)step + rank));
}

/* The hash of the stream's items that `source` sends to this rank on one lane. */
static inline uint64_t traffic_items(const traffic *t, uint64_t step, int source, int lane,
                                     uint64_t hash) {
    const int audiences[] = {rank, PST_ALL_RANKS, PST_OTHER_RANKS};
    for (int audience = 0; audience < (source == rank ? 2 : 3); audience++) {
        uint64_t state;
        for (int left = traffic_plan(t, step, source, lane, &state); left > 0; left--) {
            letter l = traffic_letter(t, source, &state);
            if (l.to == audiences[audience])
                hash = traffic_note(hash, source, (uint32_t)lane, l.target, 0);
        }
    }
    return hash;
}

/* Call it once the exchange of `step` has ended. */
static inline void traffic_check(traffic *t, uint64_t step) {
    uint64_t messages = 0, items = 0, received = 0, state;
    for (int source = 0; source < ranks; source++) {
        for (int lane = 0; lane < TRAFFIC_LANES; lane++) {
            for (int left = traffic_plan(t, step, source, lane, &state); left > 0; left--) {
                letter l = traffic_letter(t, source, &state);
                if (l.recipients >> rank & 1)
                    messages =
                        traffic_note(mix(messages, step), source, (uint32_t)lane, l.target, l.size);
            }
            items = traffic_items(t, step, source, lane, items);
        }
    }
    const pst_batch *batches;
    size_t count;
    CHECK_OK(pst_stream_read(t->stream, &batches, &count));
    for (const pst_batch *batch = batches; count > 0; batch++, count--)
        for (size_t i = 0; i < batch->count; i++)
            received = traffic_note(received, batch->source, batch->lane,
                                    ((const uint64_t *)batch->items)[i], 0);
    if (t->delivered != messages || received != items)
        CHECK_FAIL("step %llu of seed %llu has the wrong %s", (unsigned long long)step,
                   (unsigned long long)t->seed, received == items ? "messages" : "items");
    t->delivered = 0;

    int64_t sum;
    if (!traffic_reduces(t, step)) return;
    CHECK_OK(pst_reduced_int64(postmaster, 0, &sum));
    CHECK_EQUAL(sum, (int64_t)step * ranks + ranks * last / 2);
}

#endif
