// What sets and gets carry, and how their failures reach the maker.
// RUN: ranks=1,2,4
// RUN: ranks=4 hosts=2 label=slow
#include "cases.h"

static const size_t sizes[] = {0, 1, 7, 8, 9, 40, 57, 1000, 4096, 65535, 65537, 3 * MIB + 5};
enum { SIZES = sizeof sizes / sizeof *sizes };

CASE(a_set_of_any_size_is_copied_and_arrives_whole, 1) {
    EXCHANGE();
    for (int i = 0; i < SIZES; i++) SET(next, UINT64_MAX - i, sizes[i]);
    FENCE();
    for (int i = 0; i < SIZES; i++) {
        CHECK_MAIL(previous, UINT64_MAX - i, sizes[i]);
        CHECK(mail[i].kind == PST_KIND_SET && mail[i].handler == LOG && mail[i].step == 1);
    }
    CHECK_NO_MORE_MAIL();
}

CASE(a_set_reaches_all_ranks_or_all_others, 1) {
    if (rank == last) SET(PST_ALL_RANKS, 1, 100 * KIB);
    if (rank == last) SET(PST_OTHER_RANKS, 2, 8);
    FENCE();
    CHECK_MAIL(last, 1, 100 * KIB);
    if (rank != last) CHECK_MAIL(last, 2, 8);
    CHECK_NO_MORE_MAIL();
}

CASE(a_set_can_be_filled_in_place, 1) {
    void *room, *another;
    CHECK_STATUS(pst_set_commit(postmaster), PST_ERROR_STATE, "pst_set_commit");
    for (int i = 0; i < SIZES && rank == 0; i++) {
        CHECK_OK(pst_set_reserve(postmaster, i % 2 ? last : PST_ALL_RANKS, LOG, i, sizes[i], &room));
        CHECK_EQUAL((uintptr_t)room % 8, 0);
        CHECK_STATUS(pst_set_reserve(postmaster, last, LOG, 0, 8, &another), PST_ERROR_STATE,
                     "pst_set_commit");
        fill_pattern(room, sizes[i], seed_of(rank, i));
        CHECK_OK(pst_set_commit(postmaster));
    }
    FENCE();
    for (int i = 0; i < SIZES; i += rank == last ? 1 : 2) CHECK_MAIL(0, i, sizes[i]);
    CHECK_NO_MORE_MAIL();
}

static size_t slice_size(int of) { return of == 1 ? 0 : (size_t)of * 30001 + 3; }

static int take_a_slice(void *calls, const pst_message *message) {
    CHECK_EQUAL(message->size, message->target + slice_size(rank));
    CHECK(!memcmp(message->data, "prefix", message->target));
    CHECK(has_pattern((const char *)message->data + message->target, slice_size(rank), rank));
    ++*(int *)calls;
    return 0;
}

CASE(a_vector_set_gives_each_rank_the_prefix_and_its_slice, 1) {
    size_t slices[16], total = 0;
    char *data = malloc((size_t)ranks * slice_size(ranks + 1));
    int calls = 0;
    CHECK_OK(pst_on_message(postmaster, OWN, take_a_slice, &calls));
    for (int to = 0; to < ranks; total += slices[to++])
        fill_pattern(data + total, slices[to] = slice_size(to), to);
    CHECK_OK(pst_set_vec(postmaster, OWN, 5, "prefix", 5, data, slices));
    CHECK_OK(pst_set_vec(postmaster, OWN, 0, NULL, 0, data, slices));
    free(data);
    memset(slices, 0, sizeof slices);
    CHECK_OK(pst_set_vec(postmaster, OWN, 5, "prefix", 5, NULL, slices));
    FENCE();
    CHECK_EQUAL(calls, rank == 1 ? 0 : 2 * ranks);
}

CASE(arguments_and_replies_have_any_size, 1) {
    for (int i = 0; i < SIZES; i++) {
        char *arguments = new_payload(1, sizes[i]), *value = malloc(sizes[i] + 1);
        size_t size;
        value[sizes[i]] = '!';
        CHECK_OK(pst_get(postmaster, next, ECHO, 0, arguments, sizes[i], value, sizes[i], &size));
        CHECK(size == sizes[i] && !memcmp(arguments, value, size) && value[size] == '!');
        CHECK_OK(pst_get(postmaster, next, PATTERN, sizes[i], NULL, 0, value, sizes[i], &size));
        CHECK(size == sizes[i] && has_pattern(value, size, next));
        free(arguments);
        free(value);
    }
}

CASE(every_rank_gets_from_every_other_at_once, 1) {
    for (uint64_t round = 0; round < 50; round++)
        for (int from = 0; from < ranks; from++) CHECK_OK(echo(from, mix(round, (uint64_t)rank)));
}

CASE(a_value_that_does_not_fit_is_truncated_and_says_its_size, 1) {
    char value[101];
    size_t size = 0;
    value[99] = '!';
    CHECK_STATUS(pst_get(postmaster, next, PATTERN, 100, NULL, 0, value, 99, &size),
                 PST_ERROR_TRUNCATED, "100");
    CHECK(size == 100 && value[99] == '!');
    CHECK_STATUS(pst_get(postmaster, next, PATTERN, MIB, NULL, 0, NULL, 0, &size),
                 PST_ERROR_TRUNCATED, "pst_get");
    CHECK_EQUAL(size, MIB);
    CHECK_OK(pst_get(postmaster, next, PATTERN, 100, NULL, 0, value, sizeof value, &size));
    CHECK(size == 100 && has_pattern(value, size, next));
}

/* Rank 1 has no items. Item i has i % 11 bytes, and all of a rank's make up one pattern. */
static size_t items_of(int owner) { return owner == 1 ? 0 : (size_t)owner * 4000 + 5; }

static size_t bytes_of(int owner) {
    size_t total = 0;
    for (size_t i = 0; i < items_of(owner); i++) total += i % 11;
    return total;
}

static int append_items(void *asker, const pst_message *message, pst_reply *reply) {
    char *bytes = new_payload(message->target, bytes_of(rank));
    CHECK(message->kind == PST_KIND_GET && message->handler == OWN);
    CHECK_EQUAL(message->source, *(int *)asker);
    check_payload(message);
    for (size_t i = 0, at = 0; i < items_of(rank); at += i++ % 11)
        CHECK_OK(pst_reply_append(reply, bytes + at, i % 11));
    free(bytes);
    return 0;
}

static void check_items_from(int asked) {
    pst_values *values;
    size_t index = 0, size;
    void *arguments = new_payload(9, 3);
    CHECK_OK(pst_get_vec(postmaster, asked, OWN, 9, arguments, 3, &values));
    free(arguments);
    for (int owner = 0; owner < ranks; owner++) {
        int included =
            asked == PST_ALL_RANKS || asked == owner || (asked == PST_OTHER_RANKS && owner != rank);
        CHECK_EQUAL(pst_values_count_from(values, owner), included ? items_of(owner) : 0);
        const char *block = pst_values_block(values, owner, &size);
        CHECK_EQUAL(size, included ? bytes_of(owner) : 0);
        CHECK((uintptr_t)block % 8 == 0 && has_pattern(block, size, seed_of(owner, 9)));
        for (size_t i = 0, at = 0; included && i < items_of(owner); at += i++ % 11) {
            const void *item = pst_values_item(values, index++, &size);
            CHECK(item && size == i % 11 && !memcmp(item, block + at, size));
        }
    }
    CHECK_EQUAL(pst_values_count(values), index);
    CHECK(pst_values_item(values, index, &size) == NULL);
    CHECK_EQUAL(pst_values_count_from(values, ranks) + pst_values_count_from(values, -1), 0);
    pst_values_destroy(values);
}

CASE(a_vector_get_returns_items_in_rank_order_and_as_blocks, 1) {
    int asker = ranks / 2;
    CHECK_OK(pst_on_get(postmaster, OWN, append_items, &asker));
    /* Replies come in another order than the ranks'. */
    if (rank == 0) pause_for(0.002);
    if (rank == asker) {
        check_items_from(PST_ALL_RANKS);
        check_items_from(PST_OTHER_RANKS);
        for (int owner = 0; owner < ranks; owner++) check_items_from(owner);
    }
    FENCE();
}

CASE(a_get_returns_the_items_joined, 1) {
    int asker = previous;
    size_t size;
    void *value = malloc(bytes_of(next) + 1);
    CHECK_OK(pst_on_get(postmaster, OWN, append_items, &asker));
    CHECK_OK(pst_get(postmaster, next, OWN, 4, NULL, 0, value, bytes_of(next), &size));
    CHECK(size == bytes_of(next) && has_pattern(value, size, seed_of(next, 4)));
    free(value);
    FENCE();
}

CASE_WITH(values_outlive_their_context, 1, "") {
    pst_values *values;
    size_t size;
    CHECK_OK(pst_get_vec(postmaster, next, PATTERN, MIB, NULL, 0, &values));
    close_postmaster();
    CHECK_OK(pst_context_destroy(context));
    context = NULL;
    const void *item = pst_values_item(values, 0, &size);
    CHECK(size == MIB && has_pattern(item, size, next));
    pst_values_destroy(values);
}

static int fail_on_the_last_rank(void *user, const pst_message *message, pst_reply *reply) {
    CHECK_OK(pst_reply_append(reply, "half an answer", 14));
    return rank == last ? fail_message(user, message) : 0;
}

CASE(a_failing_getter_fails_the_get_with_its_text, 1) {
    pst_values *values;
    size_t size;
    CHECK_OK(pst_on_get(postmaster, OWN, fail_on_the_last_rank, NULL));
    CHECK_STATUS(pst_get(postmaster, next, FAIL, 0, NULL, 0, NULL, 0, &size), PST_ERROR_HANDLER,
                 FAILURE_TEXT);
    CHECK_STATUS(pst_get(postmaster, next, UNREGISTERED, 0, NULL, 0, NULL, 0, &size),
                 PST_ERROR_HANDLER, "4242");
    CHECK_STATUS(pst_get_vec(postmaster, PST_ALL_RANKS, OWN, 0, NULL, 0, &values),
                 PST_ERROR_HANDLER, FAILURE_TEXT);
    CHECK_OK(echo(last, 1));
    FENCE();
}

CASE(a_failing_set_is_reported_once_and_to_its_maker_alone, 1) {
    for (int by_flush = 0; by_flush < 2; by_flush++) {
        if (rank == 0) {
            CHECK_OK(post(pst_set, last, by_flush ? FAIL : UNREGISTERED, 0, 8));
            SET(last, 1, 8);
        }
        EXCHANGE();
        if (rank == 0 && by_flush)
            CHECK_STATUS(pst_flush(postmaster, last), PST_ERROR_HANDLER, FAILURE_TEXT);
        if (rank == 0 && !by_flush) CHECK_STATUS(pst_fence(postmaster), PST_ERROR_HANDLER, "4242");
        else FENCE();
        if (rank == last) CHECK_MAIL(0, 1, 8);
        CHECK_OK(pst_flush(postmaster, PST_ALL_RANKS));
    }
}

static int name_the_handler(void *user, const pst_message *message, pst_reply *reply) {
    (void)user;
    return pst_reply_append(reply, &message->handler, sizeof message->handler);
}

CASE(default_handlers_serve_sets_and_gets, 1) {
    uint32_t named;
    size_t size;
    CHECK_OK(pst_on_default_message(postmaster, log_message, NULL));
    CHECK_OK(pst_on_default_get(postmaster, name_the_handler, NULL));
    CHECK_OK(post(pst_set, next, UINT32_MAX, 1, 8));
    CHECK_OK(pst_get(postmaster, next, UINT32_MAX, 0, NULL, 0, &named, sizeof named, &size));
    CHECK_EQUAL(named, UINT32_MAX);
    CHECK_OK(echo(next, 1));
    FENCE();
    CHECK_MAIL(previous, 1, 8);
}

/* Gets that do not block */

static pst_ticket begin_echo(int from, uint64_t word) {
    pst_ticket ticket = 0;
    CHECK_OK(pst_get_begin(postmaster, from, ECHO, 0, &word, sizeof word, &ticket));
    CHECK(ticket != 0);
    return ticket;
}

static uint64_t end_echo(pst_ticket ticket) {
    uint64_t word;
    size_t size;
    CHECK_OK(pst_get_end(postmaster, ticket, &word, sizeof word, &size));
    return word;
}

CASE(thousands_of_gets_can_be_in_flight_and_end_in_any_order, 1) {
    static pst_ticket tickets[3000];
    for (int i = 0; i < 3000; i++) tickets[i] = begin_echo(i % ranks, (uint64_t)i);
    for (int i = 0; i < 3000; i++) CHECK_EQUAL(end_echo(tickets[i * 7 % 3000]), i * 7 % 3000);
}

CASE(a_get_is_not_done_until_its_target_serves_it, 2) {
    int done = 1;
    if (rank == last) host_await(0);
    if (rank != 0) return;
    pst_ticket ticket = begin_echo(last, 7);
    CHECK_OK(pst_get_test(postmaster, ticket, &done));
    CHECK(!done);
    host_signal(last);
    for (; !done; sched_yield()) CHECK_OK(pst_get_test(postmaster, ticket, &done));
    CHECK_EQUAL(end_echo(ticket), 7);
}

CASE(a_ticket_survives_truncation_but_not_its_end_or_cancellation, 1) {
    pst_ticket ended = begin_echo(next, 1), cancelled = begin_echo(next, 2);
    size_t size;
    int done;
    CHECK_STATUS(pst_get_end(postmaster, ended, NULL, 0, &size), PST_ERROR_TRUNCATED, "8");
    CHECK_EQUAL(end_echo(ended), 1);
    CHECK_OK(pst_get_cancel(postmaster, cancelled));
    pst_ticket newer[] = {begin_echo(next, 3), begin_echo(next, 4)};
    const pst_ticket stale[] = {ended, cancelled, 0, UINT64_MAX};
    for (int i = 0; i < 4; i++) {
        CHECK_STATUS(pst_get_test(postmaster, stale[i], &done), PST_ERROR_ARGUMENT, "ticket");
        CHECK_STATUS(pst_get_end(postmaster, stale[i], NULL, 0, &size), PST_ERROR_ARGUMENT, "ticket");
        CHECK_STATUS(pst_get_cancel(postmaster, stale[i]), PST_ERROR_ARGUMENT, "ticket");
    }
    CHECK(end_echo(newer[0]) == 3 && end_echo(newer[1]) == 4);
}

CASE(a_late_reply_to_a_cancelled_get_answers_no_other, 1) {
    for (uint64_t i = 0; i < 20; i++) {
        CHECK_OK(pst_get_cancel(postmaster, begin_echo(i % 2 ? next : PST_ALL_RANKS, 100 + i)));
        CHECK_OK(echo(next, i));
    }
}

CASE(a_get_in_flight_outlasts_collectives, 1) {
    pst_values *values;
    pst_ticket ticket = begin_echo(PST_ALL_RANKS, 5);
    begin_echo(next, 6); /* never ended: destroying the postmaster frees it */
    EXCHANGE();
    FENCE();
    CHECK_OK(pst_get_end_vec(postmaster, ticket, &values));
    CHECK_EQUAL(pst_values_count(values), ranks);
    pst_values_destroy(values);
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_TRANSPORT); }
