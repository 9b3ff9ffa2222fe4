// Reductions that ride on a step.
// RUN: ranks=1,2,5
#include "cases.h"

#include <float.h>
#include <math.h>

#define OFFER_DOUBLE(slot, op, value) CHECK_OK(pst_reduce_double(postmaster, slot, op, value))
#define OFFER_INTEGER(slot, op, value) CHECK_OK(pst_reduce_int64(postmaster, slot, op, value))

static double double_in(uint32_t slot) {
    double value;
    CHECK_OK(pst_reduced_double(postmaster, slot, &value));
    return value;
}

static int64_t integer_in(uint32_t slot) {
    int64_t value;
    CHECK_OK(pst_reduced_int64(postmaster, slot, &value));
    return value;
}

CASE(every_operation_gives_every_rank_its_result, 1) {
    for (int step = 0; step < ranks; step++) {
        int mine = (rank + step) % ranks;
        OFFER_DOUBLE(0, PST_OP_MIN, mine - 0.5);
        OFFER_DOUBLE(1, PST_OP_MAX, -1.5 - mine);
        OFFER_DOUBLE(2, PST_OP_SUM, mine + 0.25);
        OFFER_INTEGER(3, PST_OP_MIN, INT64_MIN + mine);
        OFFER_INTEGER(4, PST_OP_MAX, INT64_MAX - mine);
        OFFER_INTEGER(5, PST_OP_SUM, mine - (1ll << 55));
        OFFER_INTEGER(PST_REDUCE_SLOTS - 1, PST_OP_OR, 1ll << (40 + mine));
        SEND(next, step, 8);
        EXCHANGE();
        CHECK_MAIL(previous, step, 8);
        CHECK(double_in(0) == -0.5);
        CHECK(double_in(1) == -1.5);
        CHECK(double_in(2) == ranks * last / 2 + 0.25 * ranks);
        CHECK_EQUAL(integer_in(3), INT64_MIN);
        CHECK_EQUAL(integer_in(4), INT64_MAX);
        CHECK_EQUAL(integer_in(5), ranks * last / 2 - ranks * (1ll << 55));
        CHECK_EQUAL(integer_in(PST_REDUCE_SLOTS - 1), ((1ll << ranks) - 1) << 40);
    }
}

CASE(every_slot_can_be_used_at_once, 1) {
    for (uint32_t slot = 0; slot < PST_REDUCE_SLOTS; slot++) OFFER_DOUBLE(slot, PST_OP_SUM, slot);
    EXCHANGE();
    for (uint32_t slot = 0; slot < PST_REDUCE_SLOTS; slot++)
        CHECK(double_in(slot) == (double)slot * ranks);
}

CASE(repeated_calls_fold_within_a_step_only, 1) {
    for (int step = 0; step < 3; step++) {
        for (int i = 0; i <= rank; i++) OFFER_INTEGER(0, PST_OP_SUM, 1);
        for (int i = 0; i < 3; i++) OFFER_DOUBLE(1, PST_OP_MIN, step + (i + 2) % 3);
        EXCHANGE();
        CHECK_EQUAL(integer_in(0), ranks * (ranks + 1) / 2);
        CHECK(double_in(1) == step);
    }
}

CASE(a_sum_of_doubles_is_exact_and_rounded_once, 1) {
    /* Added one by one, in whatever order, these lose the small terms or overflow. */
    if (rank == 0) OFFER_DOUBLE(0, PST_OP_SUM, 1e300);
    OFFER_DOUBLE(0, PST_OP_SUM, DBL_TRUE_MIN);
    if (rank == last) OFFER_DOUBLE(0, PST_OP_SUM, -1e300);
    for (int i = 0; i < 4; i++) OFFER_DOUBLE(1, PST_OP_SUM, i < 2 ? DBL_MAX : -DBL_MAX);
    /* Just above a tie, so it must round up. */
    OFFER_DOUBLE(2, PST_OP_SUM, rank == 0 ? 1 : 0);
    if (rank == ranks / 2) OFFER_DOUBLE(2, PST_OP_SUM, DBL_EPSILON / 2);
    if (rank == last) OFFER_DOUBLE(2, PST_OP_SUM, 1e-200);
    EXCHANGE();
    CHECK(double_in(0) == ranks * DBL_TRUE_MIN);
    CHECK(double_in(1) == 0);
    CHECK(double_in(2) == 1 + DBL_EPSILON);
}

CASE(special_values_give_the_same_bits_on_every_rank, 1) {
    const uint32_t ops[] = {PST_OP_MIN, PST_OP_MAX, PST_OP_SUM};
    for (uint32_t i = 0; i < 3; i++) {
        OFFER_DOUBLE(i, ops[i], rank % 2 ? 0.0 : -0.0);
        OFFER_DOUBLE(3 + i, ops[i], rank == last ? NAN : rank == 1 ? -NAN : 1);
        OFFER_DOUBLE(6 + i, ops[i], INFINITY);
    }
    EXCHANGE();
    uint64_t hash = 0;
    for (uint32_t slot = 0; slot < 9; slot++) {
        double value = double_in(slot);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        hash = mix(hash, bits);
        CHECK(slot >= 3 || value == 0);
        CHECK(slot < 6 || value == INFINITY);
    }
    CHECK(isnan(double_in(5)));
    CHECK_EQUAL(host_reduce((long long)hash, MPI_MAX), hash);
}

CASE(a_result_lasts_until_the_next_exchange_ends, 1) {
    int64_t value;
    OFFER_INTEGER(0, PST_OP_MAX, 1);
    EXCHANGE();
    OFFER_INTEGER(0, PST_OP_MAX, 2);
    CHECK_OK(pst_exchange_begin(postmaster));
    OFFER_INTEGER(0, PST_OP_MAX, 3);
    for (int done = 0; !done; sched_yield()) CHECK_OK(pst_exchange_test(postmaster, &done));
    CHECK_EQUAL(integer_in(0), 1);
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_EQUAL(integer_in(0), 2);
    EXCHANGE();
    CHECK_EQUAL(integer_in(0), 3);
    EXCHANGE();
    CHECK_STATUS(pst_reduced_int64(postmaster, 0, &value), PST_ERROR_STATE, "pst_reduced_int64");
}

CASE(ranks_that_disagree_on_a_reduction_are_all_told_and_lose_no_message, 2) {
    for (int way = 0; way < 3; way++) {
        if (rank != last) OFFER_INTEGER(3, PST_OP_MIN, 1);
        else if (way == 0) OFFER_INTEGER(3, PST_OP_MAX, 1);
        else if (way == 1) OFFER_DOUBLE(3, PST_OP_MIN, 1);
        else OFFER_INTEGER(4, PST_OP_MIN, 1);
        SEND(next, way, 8);
        CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_MISMATCH, "slot");
        CHECK_MAIL(previous, way, 8);
    }
    OFFER_INTEGER(3, PST_OP_MIN, rank);
    EXCHANGE();
    CHECK_EQUAL(integer_in(3), 0);
}

CASE_WITH(a_rank_that_leaves_out_a_reduction_is_a_mismatch_not_a_hang, 2, "") {
    if (rank != last) OFFER_INTEGER(3, PST_OP_MIN, 1);
    SEND(next, 1, 8);
    CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_MISMATCH, "reductions");
    /* Among neighbours only a step with reductions is global, so the ranks are out of step. */
    if (!path_has("exchange=neighbors")) CHECK_MAIL(previous, 1, 8);
}

CASE(a_refused_reduction_changes_nothing, 1) {
    double value;
    OFFER_INTEGER(0, PST_OP_SUM, 1);
    CHECK_STATUS(pst_reduce_int64(postmaster, 16, PST_OP_SUM, 1), PST_ERROR_ARGUMENT, "16");
    CHECK_STATUS(pst_reduce_int64(postmaster, 1, 99, 1), PST_ERROR_ARGUMENT, "99");
    CHECK_STATUS(pst_reduce_double(postmaster, 1, PST_OP_OR, 1), PST_ERROR_ARGUMENT, "integer");
    CHECK_STATUS(pst_reduce_int64(postmaster, 0, PST_OP_MAX, 9), PST_ERROR_ARGUMENT, "slot 0");
    CHECK_STATUS(pst_reduce_double(postmaster, 0, PST_OP_SUM, 9), PST_ERROR_ARGUMENT, "slot 0");
    EXCHANGE();
    CHECK_EQUAL(integer_in(0), ranks);
    CHECK(pst_reduced_double(postmaster, 0, &value) != PST_OK);
    CHECK_STATUS(pst_reduced_double(postmaster, 16, &value), PST_ERROR_ARGUMENT, "16");
}

int main(int argc, char **argv) { return run_cases(argc, argv, EVERY_ALGORITHM); }
