// pst_allreduce, and exact sums and dot products.
// RUN: ranks=1,2,5
// RUN: ranks=17 args=_,transport=shm
#include "cases.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

/* One value, one slice that is not a whole row, several rounds of the ring with a remainder. */
static const size_t lengths[] = {0, 1, 77, 1500, 42000};
enum { LENGTHS = sizeof lengths / sizeof *lengths, LONGEST = 42000 };
static double *xs, *ys;

#define REDUCE(in, out, count, type, op)                                                           \
    CHECK_OK(pst_allreduce(context, in, out, count, PST_TYPE_##type, PST_OP_##op))

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double with_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t scramble(uint64_t x) {
    x = (x + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9u;
    return x ^ x >> 29;
}

/* Small values of either sign, or for an unsigned type, small and huge ones. */
static int64_t operand(int of, size_t i) { return (int64_t)(scramble(i * 64 + of) % 2001) - 1000; }

#define CHECK_OPERATION(T, type, op, fold)                                                         \
    for (int l = 0; l < LENGTHS; l++) {                                                            \
        T *in = (T *)xs, *out = l % 2 ? in : (T *)ys;                                              \
        for (size_t i = 0; i < lengths[l]; i++) in[i] = (T)operand(rank, i);                       \
        REDUCE(in, out, lengths[l], type, op);                                                     \
        for (size_t i = 0; i < lengths[l]; i++) {                                                  \
            T all = (T)operand(0, i);                                                              \
            for (int of = 1; of < ranks; of++) {                                                   \
                T one = (T)operand(of, i);                                                         \
                all = fold;                                                                        \
            }                                                                                      \
            CHECK(out[i] == all);                                                                  \
        }                                                                                          \
    }

#define CHECK_TYPE(T, type)                                                                        \
    CHECK_OPERATION(T, type, MIN, one < all ? one : all)                                           \
    CHECK_OPERATION(T, type, MAX, one > all ? one : all)                                           \
    CHECK_OPERATION(T, type, SUM, all + one)

#define CHECK_INTEGER(T, type) CHECK_TYPE(T, type) CHECK_OPERATION(T, type, OR, all | one)

CASE(every_type_and_operation_works_at_every_length, 1) {
    CHECK_TYPE(double, DOUBLE)
    CHECK_TYPE(float, FLOAT)
    CHECK_INTEGER(int32_t, INT32)
    CHECK_INTEGER(int64_t, INT64)
    CHECK_INTEGER(uint32_t, UINT32)
    CHECK_INTEGER(uint64_t, UINT64)
    REDUCE(NULL, NULL, 0, DOUBLE, SUM);
}

CASE(extremes_order_zeros_and_keep_a_nan, 2) {
    double in[] = {rank ? 0.0 : -0.0, rank == last ? NAN : 1, rank ? INFINITY : -INFINITY}, out[3];
    float narrow = rank == last ? -NAN : 1;
    REDUCE(in, out, 3, DOUBLE, MIN);
    CHECK(signbit(out[0]) && isnan(out[1]) && out[2] == -INFINITY);
    REDUCE(in, out, 3, DOUBLE, MAX);
    CHECK(!signbit(out[0]) && isnan(out[1]) && out[2] == INFINITY);
    REDUCE(in, out, 3, DOUBLE, SUM);
    CHECK(bits_of(out[0]) == 0 && isnan(out[1]) && isnan(out[2]));
    REDUCE(&narrow, &narrow, 1, FLOAT, MAX);
    CHECK(isnan(narrow));
}

CASE(sums_are_rounded_once, 5) {
    const double terms[][6] = {
        {1e308, 1e308, 1e-308, -1e308, -1e308, 1e-308},
        {1, 0x1p-53, 1e-300, 0, 0, 1 + DBL_EPSILON},
        {1, 0x1p-53, -1e-300, 0, 0, 1},
        {1e200, 1e100, 3, -1e100, -1e200, 3},
        {DBL_MAX, DBL_MAX, 1, 1, -1, INFINITY},
        {1, 2, -INFINITY, 4, DBL_MAX, -INFINITY},
        {0.1, 0.1, 0.1, 0.1, 0.1, 0.5},
    };
    const float narrow[][6] = {{1, 0x1p-24f, 0x1p-70f, 0, 0, 1 + FLT_EPSILON},
                               {1 + FLT_EPSILON, 0x1p-24f, -1e-40f, 0, 0, 1 + FLT_EPSILON},
                               {FLT_MAX, FLT_MAX, 1e-44f, -FLT_MAX, -FLT_MAX, 1e-44f}};
    float *floats = (float *)ys;
    for (int l = 0; l < LENGTHS; l++) {
        for (size_t i = 0; i < lengths[l]; i++) {
            xs[i] = rank < 5 ? terms[i % 7][(rank + i) % 5] : 0;
            floats[i] = rank < 5 ? narrow[i % 3][(rank + i) % 5] : 0;
        }
        REDUCE(xs, xs, lengths[l], DOUBLE, SUM);
        REDUCE(floats, floats, lengths[l], FLOAT, SUM);
        for (size_t i = 0; i < lengths[l]; i++)
            CHECK(xs[i] == terms[i % 7][5] && floats[i] == narrow[i % 3][5]);
    }
}

CASE(a_signed_sum_that_does_not_fit_fails_on_all_and_stores_nothing, 2) {
    int64_t *wide = (int64_t *)xs;
    int32_t narrow = rank < 2 ? INT32_MIN / 2 - rank : 0;
    CHECK_STATUS(pst_allreduce(context, &narrow, &narrow, 1, PST_TYPE_INT32, PST_OP_SUM),
                 PST_ERROR_LIMIT, "element 0 does not fit an int32_t");
    for (int l = 1; l < LENGTHS; l++) {
        size_t end = lengths[l] - 1;
        char text[64];
        for (size_t i = 0; i <= end; i++) wide[i] = i < end ? 1 : INT64_MAX;
        snprintf(text, sizeof text, "element %zu does not fit", end);
        CHECK_STATUS(pst_allreduce(context, wide, wide, end + 1, PST_TYPE_INT64, PST_OP_SUM),
                     PST_ERROR_LIMIT, text);
        for (size_t i = 0; i <= end; i++) CHECK_EQUAL(wide[i], i < end ? 1 : INT64_MAX);
        /* Only the whole sum must fit. */
        wide[end] = rank < ranks / 2 ? INT64_MAX : rank < ranks / 2 * 2 ? -INT64_MAX : 0;
        REDUCE(wide, wide, end + 1, INT64, SUM);
        for (size_t i = 0; i <= end; i++) CHECK_EQUAL(wide[i], i < end ? ranks : 0);
    }
}

CASE(a_mistake_on_one_rank_fails_on_all_and_the_next_call_works, 2) {
    int odd = rank == last;
    pst_terms terms = {xs, NULL, 1, (uint32_t)odd};
    ys[0] = 7;
#define REFUSED(in, count, type, op, status, text)                                                 \
    CHECK_STATUS(pst_allreduce(context, in, ys, count, type, op), PST_ERROR_##status, text)
    REFUSED(xs, odd ? LONGEST : 1, PST_TYPE_DOUBLE, PST_OP_SUM, MISMATCH, "42000");
    REFUSED(xs, odd, PST_TYPE_DOUBLE, PST_OP_SUM, MISMATCH, "0 of type double");
    REFUSED(xs, 1, odd ? PST_TYPE_INT64 : PST_TYPE_UINT64, PST_OP_SUM, MISMATCH, "uint64_t");
    REFUSED(xs, 0, PST_TYPE_INT64, odd ? PST_OP_MIN : PST_OP_MAX, MISMATCH, "PST_OP_MIN");
    REFUSED(odd ? NULL : xs, 1, PST_TYPE_DOUBLE, PST_OP_SUM, ARGUMENT, "`in` is NULL");
    REFUSED((char *)xs + odd, 1, PST_TYPE_DOUBLE, PST_OP_SUM, ARGUMENT, "multiple of 8");
    REFUSED(xs, 1, odd ? 99 : PST_TYPE_DOUBLE, PST_OP_SUM, ARGUMENT, "99 is no type");
    REFUSED(xs, 1, PST_TYPE_DOUBLE, odd ? 0 : PST_OP_SUM, ARGUMENT, "0 is no operation");
    REFUSED(xs, 1, PST_TYPE_FLOAT, PST_OP_OR, ARGUMENT, "for integers");
    REFUSED(xs, odd ? SIZE_MAX : 1, PST_TYPE_FLOAT, PST_OP_SUM, LIMIT, "no memory can hold");
    CHECK_STATUS(pst_dot(context, xs, odd ? NULL : xs, 1, ys), PST_ERROR_ARGUMENT, "`y` is NULL");
    CHECK_STATUS(pst_sum(context, xs, 1, odd ? NULL : ys), PST_ERROR_ARGUMENT, "`result`");
    CHECK_STATUS(pst_dots(context, &terms, 1, ys, 1), PST_ERROR_ARGUMENT, "for result 1");
    CHECK_STATUS(pst_dots(context, NULL, 0, ys, 1 + odd), PST_ERROR_MISMATCH, "2 results");
    CHECK(ys[0] == 7);
    REDUCE(ys, ys, 1, DOUBLE, SUM);
    CHECK(ys[0] == 7 * ranks);
}

static int give_rank(void *user, const pst_message *get, pst_reply *reply) {
    (void)user, (void)get;
    return pst_reply_append(reply, &rank, sizeof rank);
}

CASE(it_serves_requests_and_leaves_steps_alone, 2) {
    pst_stream *stream;
    pst_lane *lane;
    pst_writer *writer;
    const pst_batch *batches;
    size_t count;
    int32_t value = 0;
    CHECK_OK(pst_on_get(postmaster, 9, give_rank, NULL));
    CHECK_OK(pst_stream_open(postmaster, 0, sizeof rank, &stream));
    CHECK_OK(pst_lane_open(postmaster, 0, &lane));
    CHECK_OK(pst_writer_open(stream, lane, next, &writer));
    CHECK_OK(pst_push(writer, &rank, sizeof rank));
    EXCHANGE();
    CHECK_OK(pst_stream_read(stream, &batches, &count));
    SEND(next, 1, 8);
    if (rank == 0) CHECK_OK(pst_get(postmaster, last, 9, 0, NULL, 0, &value, sizeof value, NULL));
    REDUCE(&value, &value, 1, INT32, SUM);
    CHECK_EQUAL(value, last);
    CHECK(count == 1 && *(const int *)batches->items == previous);
    CHECK_OK(pst_exchange_begin(postmaster));
    REDUCE(&value, &value, 1, INT32, SUM);
    CHECK_OK(pst_exchange_end(postmaster));
    CHECK_MAIL(previous, 1, 8);
}

/* This rank's share of `total` values. The first rank of several gets none. */
static size_t share_start(int of, size_t total) {
    return ranks == 1 ? total * of : of == 0 ? 0 : total * (of - 1) / (ranks - 1);
}

CASE(a_dot_product_is_the_exact_one_however_it_is_spread, 1) {
    /* Factors of 52 bits, so that 128-bit integers hold the products and their sum. */
    for (int cancels = 0; cancels < 2; cancels++) {
        for (int l = 0; l < LENGTHS; l++) {
            __extension__ __int128 products = 0, values = 0;
            size_t start = share_start(rank, lengths[l]), end = share_start(rank + 1, lengths[l]);
            for (size_t i = 0; i < lengths[l]; i++) {
                int mirrored = cancels && i >= lengths[l] / 2;
                size_t twin = mirrored ? i - lengths[l] / 2 : i;
                int64_t x = (int64_t)scramble(twin) >> (12 + twin % 30);
                int64_t y = ((int64_t)scramble(~twin) >> 12) + (mirrored && twin % 30 == 29);
                x = mirrored ? -x : x;
                xs[i] = ldexp((double)x, -40), ys[i] = (double)y;
                products += __extension__(__int128) x * y, values += x;
            }
            double dot, sum, both[3];
            size_t own = end - start, cut = own / 3;
            pst_terms terms[] = {{xs + start, ys + start, cut, 2},
                                 {xs + start, NULL, own, 0},
                                 {xs + start + cut, ys + start + cut, own - cut, 2}};
            CHECK_OK(pst_dot(context, xs + start, ys + start, own, &dot));
            CHECK_OK(pst_sum(context, xs + start, own, &sum));
            CHECK_OK(pst_dots(context, terms, 3, both, 3));
            CHECK_EQUAL(bits_of(dot), bits_of(ldexp((double)products, -40)));
            CHECK_EQUAL(bits_of(sum), bits_of(ldexp((double)values, -40)));
            CHECK(both[0] == sum && both[1] == 0 && both[2] == dot);
        }
    }
}

static double dot_on_last(double x0, double y0, double x1, double y1, double x2, double y2) {
    double x[] = {x0, x1, x2}, y[] = {y0, y1, y2}, result;
    CHECK_OK(pst_dot(context, x, y, rank == last ? 3 : 0, &result));
    return result;
}

CASE(products_neither_overflow_nor_underflow, 1) {
    CHECK(dot_on_last(1e300, 1e300, 3, 5, -1e300, 1e300) == 15);
    CHECK(dot_on_last(1, 1, 0x1p-53, 1, 1e-300, 1e-300) == 1 + DBL_EPSILON);
    CHECK(dot_on_last(1e300, -1e300, 0, 0, 0, 0) == -INFINITY);
    CHECK(isnan(dot_on_last(INFINITY, 0, 1, 1, 1, 1)));
}

/* The results for the subnormal -12, and 5 more on the last rank, in units of the least double. */
static void check_tiny_sums(void) {
    const uint64_t sign = UINT64_C(1) << 63;
    double tiny = with_bits(rank == 0 ? sign | 12 : rank == last ? 5 : 0), result, one = 1;
    double huge = rank == 0 ? INFINITY : 1, inexact = rank == 0 ? 1 : 0x1p-60;
    uint32_t narrow = rank == 0 ? 0x8000000c : rank == last ? 5 : 0;
    REDUCE(&tiny, &result, 1, DOUBLE, SUM);
    CHECK_EQUAL(bits_of(result), sign | 7);
    REDUCE(&tiny, &result, 1, DOUBLE, MAX);
    CHECK_EQUAL(bits_of(result), 5);
    REDUCE(&narrow, &narrow, 1, FLOAT, SUM);
    CHECK_EQUAL(narrow, 0x80000007);
    CHECK_OK(pst_dot(context, &tiny, &one, 1, &result));
    CHECK_EQUAL(bits_of(result), sign | 7);
    REDUCE(&huge, &result, 1, DOUBLE, SUM);
    CHECK_EQUAL(bits_of(result), bits_of(INFINITY));
    REDUCE(&inexact, &result, 1, DOUBLE, SUM);
    CHECK_EQUAL(bits_of(result), bits_of(1));
    CHECK_OK(pst_sum(context, &inexact, 1, &result));
    CHECK_EQUAL(bits_of(result), bits_of(1));
    CHECK_OK(pst_reduce_double(postmaster, 0, PST_OP_SUM, tiny));
    CHECK_OK(pst_reduce_double(postmaster, 1, PST_OP_MIN, tiny));
    EXCHANGE();
    CHECK_OK(pst_reduced_double(postmaster, 0, &result));
    CHECK_EQUAL(bits_of(result), sign | 7);
    CHECK_OK(pst_reduced_double(postmaster, 1, &result));
    CHECK_EQUAL(bits_of(result), sign | 12);
}

CASE(the_hosts_floating_point_mode_changes_nothing_and_is_kept, 2) {
    CHECK_EQUAL(fesetround(FE_UPWARD), 0);
    check_tiny_sums();
    CHECK_EQUAL(fegetround(), FE_UPWARD);
    CHECK_EQUAL(fesetround(FE_TONEAREST), 0);
#if defined(__x86_64__)
    /* What -ffast-math sets, and a trap on invalid operations. */
    unsigned before = _mm_getcsr(), fast = (before | 0x8040) & ~0xbfu;
    _mm_setcsr(fast);
    check_tiny_sums();
    CHECK_EQUAL(_mm_getcsr() & ~0x3fu, fast);
    _mm_setcsr(before);
#endif
}

int main(int argc, char **argv) {
    xs = calloc(2 * LONGEST, sizeof *xs);
    CHECK(xs);
    ys = xs + LONGEST;
    int status = run_cases(argc, argv, EVERY_TRANSPORT);
    free(xs);
    return status;
}
