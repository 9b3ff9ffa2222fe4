/* A postmaster with stock handlers, and a log of what they were given. */
#ifndef POSTILLION_TESTS_MAIL_H
#define POSTILLION_TESTS_MAIL_H

#include "host.h"

#include <postillion.h>

static int rank, ranks, next, previous, last;
static pst_context *context;
static pst_postmaster *postmaster;

enum {
    LOG = 1, /* a handler that checks its payload and logs the message; a getter of the log's size */
    FAIL,    /* a handler and a getter that fail with FAILURE_TEXT */
    ECHO,    /* a getter of its own arguments */
    PATTERN, /* a getter of `target` bytes, in the pattern that the serving rank's number seeds */
    OWN,     /* from here up, a case's own */
    UNREGISTERED = 4242
};
#define FAILURE_TEXT "the object is on fire"

/* The messages that LOG has had. Their `data` is no longer valid. */
static pst_message *mail;
static size_t mail_count, mail_read;

static inline void forget_mail(void) { mail_count = mail_read = 0; }

static inline uint64_t seed_of(int source, uint64_t target) { return mix((uint64_t)source, target); }

static inline void check_payload(const pst_message *message) {
    CHECK_EQUAL((uintptr_t)message->data % 8, 0);
    CHECK(has_pattern(message->data, message->size, seed_of(message->source, message->target)));
}

static inline int log_message(void *user, const pst_message *message) {
    static size_t capacity;
    (void)user;
    check_payload(message);
    if (mail_count == capacity) mail = realloc(mail, (capacity = 2 * capacity + 64) * sizeof *mail);
    CHECK(mail);
    mail[mail_count++] = *message;
    return 0;
}

/* Takes the next logged message, which must be this one. */
#define CHECK_MAIL(from, to_target, of_size)                                                       \
    do {                                                                                           \
        CHECK_THAT(mail_read, <, mail_count);                                                      \
        CHECK_EQUAL(mail[mail_read].source, from);                                                 \
        CHECK_EQUAL(mail[mail_read].target, to_target);                                            \
        CHECK_EQUAL(mail[mail_read].size, of_size);                                                \
        mail_read++;                                                                               \
    } while (0)

#define CHECK_NO_MORE_MAIL() CHECK_EQUAL(mail_count, mail_read)

static inline int fail_message(void *user, const pst_message *message) {
    (void)user, (void)message;
    return pst_fail(FAILURE_TEXT);
}

static inline int stock_getter(void *user, const pst_message *message, pst_reply *reply) {
    if (message->handler == FAIL) return fail_message(user, message);
    if (message->handler == LOG) return pst_reply_append(reply, &mail_count, sizeof mail_count);
    if (message->handler == ECHO) return pst_reply_append(reply, message->data, message->size);
    void *bytes = malloc(message->target + 1);
    CHECK(bytes);
    fill_pattern(bytes, message->target, (uint64_t)rank);
    pst_status status = pst_reply_append(reply, bytes, message->target);
    free(bytes);
    return status;
}

static inline pst_postmaster *open_postmaster(pst_context *parent) {
    pst_postmaster *made;
    CHECK_OK(pst_postmaster_create(parent, &made));
    CHECK_OK(pst_on_message(made, LOG, log_message, NULL));
    CHECK_OK(pst_on_message(made, FAIL, fail_message, NULL));
    for (uint32_t getter = LOG; getter < OWN; getter++)
        CHECK_OK(pst_on_get(made, getter, stock_getter, NULL));
    return made;
}

/* The payload that check_payload expects from this rank. The caller frees it. */
static inline void *new_payload(uint64_t target, size_t size) {
    void *data = malloc(size + 1);
    CHECK(data);
    fill_pattern(data, size, seed_of(rank, target));
    return data;
}

/* Calls pst_send or pst_set with such a payload, and spoils the original afterwards. */
static inline pst_status post(pst_status (*call)(pst_postmaster *, int, uint32_t, uint64_t,
                                                 const void *, size_t),
                              int to, uint32_t handler, uint64_t target, size_t size) {
    void *data = new_payload(target, size);
    pst_status status = call(postmaster, to, handler, target, data, size);
    if (size) ((volatile char *)data)[0] ^= 1, ((volatile char *)data)[size - 1] ^= 2;
    free(data);
    return status;
}

#define SEND(to, target, size) CHECK_OK(post(pst_send, to, LOG, target, size))
#define SET(to, target, size) CHECK_OK(post(pst_set, to, LOG, target, size))
#define EXCHANGE() CHECK_OK(pst_exchange(postmaster))
#define FENCE() CHECK_OK(pst_fence(postmaster))

static inline pst_lane *lane_at(uint32_t index) {
    pst_lane *lane;
    CHECK_OK(pst_lane_open(postmaster, index, &lane));
    return lane;
}

static inline void send_on_lane(pst_lane *lane, int to, uint64_t target, size_t size) {
    void *data = new_payload(target, size);
    CHECK_OK(pst_lane_send(lane, to, LOG, target, data, size));
    free(data);
}

/* Gets `word` back from ECHO. */
static inline pst_status echo(int from, uint64_t word) {
    uint64_t value = ~word;
    size_t size = 0;
    pst_status status =
        pst_get(postmaster, from, ECHO, 0, &word, sizeof word, &value, sizeof value, &size);
    CHECK(status != PST_OK || (value == word && size == sizeof word));
    return status;
}

/* How many messages another rank has logged. */
static inline size_t mail_count_at(int other) {
    size_t count, size;
    CHECK_OK(pst_get(postmaster, other, LOG, 0, NULL, 0, &count, sizeof count, &size));
    return count;
}

static inline pst_counters counters(void) {
    pst_counters read;
    CHECK_OK(pst_read_counters(postmaster, &read, sizeof read));
    return read;
}

static inline void poll_once(void) {
    CHECK_OK(pst_poll(context));
    sched_yield();
}

/* Polls for long enough that whatever wrongly could be served, would be. */
static inline void poll_a_while(void) {
    for (double end = MPI_Wtime() + 0.005; MPI_Wtime() < end;) poll_once();
}

static inline void start_mpi(int *argc, char ***argv) {
    int provided;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    last = ranks - 1;
    next = (rank + 1) % ranks;
    previous = (rank + last) % ranks;
}

#endif
