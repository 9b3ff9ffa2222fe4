// What a message's handler may do, and what follows when it fails.
// RUN: ranks=1,3
#include "cases.h"

static int answer_with_a_message(void *user, const pst_message *message) {
    (void)user;
    CHECK_EQUAL(pst_step(postmaster), message->step + 1);
    SEND(message->source, 1, 8);
    SEND(rank, 2, 8);
    return 0;
}

CASE(a_message_sent_by_a_handler_arrives_next_step, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, answer_with_a_message, NULL));
    CHECK_OK(pst_send(postmaster, next, OWN, 0, NULL, 0));
    EXCHANGE();
    CHECK_NO_MORE_MAIL();
    EXCHANGE();
    for (int from = 0; from < ranks; from++) {
        if (from == next) CHECK_MAIL(from, 1, 8);
        if (from == rank) CHECK_MAIL(from, 2, 8);
    }
    CHECK_NO_MORE_MAIL();
    CHECK(mail[0].step == 1 && mail[1].step == 1);
}

static int stir_everything(void *user, const pst_message *message) {
    pst_message before = *message;
    if (message->step == 0) {
        CHECK_OK(pst_send(postmaster, message->source, FAIL, 0, message->data, message->size));
        for (int i = 0; i < 8; i++) CHECK_OK(post(pst_send, PST_ALL_RANKS, FAIL, 0, 20 * KIB));
        CHECK_OK(pst_set_buffer_size(postmaster, 128));
        for (uint64_t i = 0; i < 4; i++) CHECK_OK(echo(message->source, i));
    }
    CHECK(before.data == message->data && before.target == message->target);
    return log_message(user, message);
}

CASE(a_payload_stays_valid_whatever_its_handler_calls, 1) {
    CHECK_OK(pst_on_message(postmaster, LOG, stir_everything, NULL));
    SEND(next, 1, 8);
    SEND(rank, 2, 8);
    SEND(PST_ALL_RANKS, 3, 30 * KIB);
    EXCHANGE();
    FENCE();
    CHECK_EQUAL(mail_count, ranks + 2);
}

static int get_from_the_source(void *calls, const pst_message *message) {
    CHECK_OK(echo(message->source, message->target));
    ++*(int *)calls;
    return 0;
}

CASE(a_handler_may_get_from_a_rank_that_has_gone_on_to_its_next_exchange, 1) {
    int calls = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, get_from_the_source, &calls));
    for (int step = 0; step < 12; step++) {
        CHECK_OK(pst_send(postmaster, step % 2 ? PST_ALL_RANKS : 0, OWN, step, NULL, 0));
        EXCHANGE();
    }
    FENCE();
    CHECK_EQUAL(calls, ranks * (rank == 0 ? 12 : 6));
}

enum { RUN = 40, FAILING = 5, LAST_OWN = 12 };

/* Fails once, and later puts `log_message` in its own place. */
static int hand_over_in_mid_run(void *is_default, const pst_message *message) {
    CHECK(message->target <= LAST_OWN);
    check_payload(message);
    if (message->target == LAST_OWN)
        CHECK_OK(is_default ? pst_on_default_message(postmaster, log_message, NULL)
                            : pst_on_message(postmaster, message->handler, log_message, NULL));
    return message->target == FAILING;
}

CASE(a_run_of_like_messages_survives_a_failure_and_follows_a_change_of_handler, 1) {
    const size_t sizes[] = {0, 8, 20};
    for (uint32_t turn = 0; turn < 18; turn++) {
        const uint32_t id = turn % 2 ? 60000 + turn : OWN + turn, way = turn / 2 % 3;
        const size_t size = sizes[turn / 6];
        /* The macro brings the program's own loop, and the function has the library's. */
        CHECK_OK(way == 0   ? pst_on_message(postmaster, id, hand_over_in_mid_run, NULL)
                 : way == 1 ? (pst_on_message)(postmaster, id, hand_over_in_mid_run, NULL)
                            : pst_on_default_message(postmaster, hand_over_in_mid_run, &rank));
        for (uint64_t i = 0; i < RUN; i++) CHECK_OK(post(pst_send, next, id, i, size));
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_HANDLER, "(target 5,");
        CHECK(!strstr(pst_last_error(), "more failed"));
        for (uint64_t i = LAST_OWN + 1; i < RUN; i++) CHECK_MAIL(previous, i, size);
        CHECK_NO_MORE_MAIL();
    }
    pst_counters counters;
    CHECK_OK(pst_read_counters(postmaster, &counters, sizeof counters));
    CHECK_EQUAL(counters.messages_received, 18 * RUN);
    CHECK_EQUAL(counters.bytes_received, 6 * RUN * (8 + 20));
}

static int send_to_next(void *user, const pst_message *message) {
    (void)user;
    SEND(next, message->target, 24);
    return 0;
}

CASE(a_set_may_send_to_a_rank_whose_large_message_is_still_leaving, 2) {
    CHECK_OK(pst_on_message(postmaster, OWN, send_to_next, NULL));
    for (uint64_t step = 0; step < 24; step++) {
        if (step % 5 == 4) CHECK_OK(pst_set(postmaster, rank, OWN, 100 + step, NULL, 0));
        SEND(next, step, 200 * KIB);
        EXCHANGE();
        if (step % 5 == 0 && step > 0) CHECK_MAIL(previous, 100 + step - 1, 24);
        CHECK_MAIL(previous, step, 200 * KIB);
        CHECK_NO_MORE_MAIL();
    }
}

static int try_to_wait(void *user, const pst_message *message) {
    pst_postmaster *another;
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "pst_exchange");
    CHECK_STATUS(pst_exchange_begin(postmaster), PST_ERROR_STATE, "pst_exchange_begin");
    CHECK_STATUS(pst_exchange_end(postmaster), PST_ERROR_STATE, "pst_exchange_end");
    CHECK_STATUS(pst_quiesce(postmaster, NULL), PST_ERROR_STATE, "pst_quiesce");
    CHECK_STATUS(pst_fence(postmaster), PST_ERROR_STATE, "pst_fence");
    CHECK_STATUS(pst_flush(postmaster, next), PST_ERROR_STATE, "pst_flush");
    CHECK_STATUS(pst_poll(context), PST_ERROR_STATE, "pst_poll");
    CHECK_STATUS(pst_serve(context, 0, NULL), PST_ERROR_STATE, "pst_serve");
    CHECK_STATUS(pst_postmaster_create(context, &another), PST_ERROR_STATE, "pst_postmaster_create");
    CHECK_STATUS(pst_postmaster_destroy(postmaster), PST_ERROR_STATE, "pst_postmaster_destroy");
    CHECK_STATUS(pst_context_destroy(context), PST_ERROR_STATE, "pst_context_destroy");
    return log_message(user, message);
}

CASE(a_messages_handler_may_not_call_collectives_or_poll, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, try_to_wait, NULL));
    if (rank == 0) CHECK_OK(post(pst_send, last, OWN, 1, 8));
    SEND(next, 2, 8);
    EXCHANGE();
    EXCHANGE();
    CHECK_EQUAL(mail_count, 1 + (rank == last));
    CHECK_EQUAL(pst_step(postmaster), 2);
}

static void check_delivery_goes_on_past(uint32_t handler, const char *text) {
    SEND(last, 1, 8);
    if (rank == 0) CHECK_OK(post(pst_send, last, handler, 2, 100));
    SEND(last, 3, 8);
    if (rank == last) CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_HANDLER, text);
    else EXCHANGE();
    for (int from = 0; from < ranks && rank == last; from++) {
        CHECK_MAIL(from, 1, 8);
        CHECK_MAIL(from, 3, 8);
    }
    EXCHANGE();
    CHECK_NO_MORE_MAIL();
}

CASE(a_failing_handler_does_not_stop_delivery, 1) {
    check_delivery_goes_on_past(FAIL, FAILURE_TEXT);
}

CASE(an_unregistered_handler_does_not_stop_delivery, 1) {
    check_delivery_goes_on_past(UNREGISTERED, "4242");
}

static int fail_without_text(void *user, const pst_message *message) {
    (void)user, (void)message;
    return -77;
}

CASE(a_failure_without_text_gives_its_code_and_no_older_text, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, fail_without_text, NULL));
    check_delivery_goes_on_past(FAIL, FAILURE_TEXT);
    check_delivery_goes_on_past(OWN, "-77");
    CHECK(rank != last || !strstr(pst_last_error(), FAILURE_TEXT));
}

CASE(the_default_handler_gets_what_no_other_is_registered_for, 1) {
    CHECK_OK(pst_on_default_message(postmaster, log_message, NULL));
    CHECK_OK(pst_on_message(postmaster, FAIL, NULL, NULL));
    CHECK_OK(post(pst_send, next, UNREGISTERED, 1, 8));
    CHECK_OK(post(pst_send, next, FAIL, 2, 8));
    EXCHANGE();
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 2, 8);
    CHECK(mail[0].handler == UNREGISTERED && mail[1].handler == FAIL);
    CHECK_OK(pst_on_default_message(postmaster, NULL, NULL));
    check_delivery_goes_on_past(UNREGISTERED, "4242");
}

static int replace_itself(void *calls, const pst_message *message) {
    /* Enough to move any table that holds the handlers. */
    for (uint32_t other = 100; other < 2000; other++)
        CHECK_OK(pst_on_message(postmaster, other, fail_message, NULL));
    ++*(int *)calls;
    return pst_on_message(postmaster, message->handler, log_message, NULL);
}

CASE(a_handler_that_replaces_itself_misses_the_very_next_message, 1) {
    int calls = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, replace_itself, &calls));
    for (int i = 0; i < 3; i++) CHECK_OK(post(pst_send, next, OWN, i, 8));
    EXCHANGE();
    CHECK_EQUAL(calls, 1);
    CHECK_MAIL(previous, 1, 8);
    CHECK_MAIL(previous, 2, 8);
}

/* Passes on a count that falls to 0: as a set if it is a multiple of three, else as a message. */
static int relay(void *calls, const pst_message *message) {
    ++*(int *)calls;
    if (message->target == 0) return 0;
    return (message->target % 3 ? pst_send : pst_set)(postmaster, next, OWN, message->target - 1,
                                                      NULL, 0);
}

CASE(quiesce_runs_until_no_rank_has_anything_left, 1) {
    int calls = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, relay, &calls));
    if (rank == last) CHECK_OK(pst_send(postmaster, 0, OWN, 40, NULL, 0));
    uint64_t steps;
    CHECK_OK(pst_quiesce(postmaster, &steps));
    CHECK_EQUAL(host_reduce(calls, MPI_SUM), 41);
    CHECK_EQUAL(pst_step(postmaster), steps);
    CHECK_EQUAL(host_reduce((long long)steps, MPI_MAX), steps);
}

CASE(quiesce_with_nothing_to_do_is_one_step, 1) {
    uint64_t steps;
    CHECK_OK(pst_quiesce(postmaster, &steps));
    CHECK_EQUAL(steps, 1);
    if (rank == last) SEND(rank, 1, 8);
    CHECK_OK(pst_quiesce(postmaster, &steps));
    CHECK_EQUAL(steps, 2);
}

CASE(quiesce_finishes_before_it_reports_a_failure, 1) {
    CHECK_OK(pst_on_message(postmaster, OWN, answer_with_a_message, NULL));
    CHECK_OK(pst_send(postmaster, next, OWN, 0, NULL, 0));
    if (rank == last) CHECK_OK(pst_send(postmaster, 0, FAIL, 0, NULL, 0));
    if (rank == 0) CHECK_STATUS(pst_quiesce(postmaster, NULL), PST_ERROR_HANDLER, FAILURE_TEXT);
    else CHECK_OK(pst_quiesce(postmaster, NULL));
    CHECK_EQUAL(mail_count, 2);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
