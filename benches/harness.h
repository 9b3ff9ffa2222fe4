/* Times the variants of a row in interleaved rounds, and prints one line for the row.
 *
 * A machine's speed drifts, so a ratio is taken within each round, and the median is reported.
 * Every function here is collective over MPI_COMM_WORLD. Call bench_start after MPI_Init.
 * scripts/bench says how a program chooses its ranks and settings. */
#ifndef POSTILLION_BENCH_HARNESS_H
#define POSTILLION_BENCH_HARNESS_H

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BENCH_USAGE                                                                                \
    "[--quick] [--seconds S] [--only VARIANT] [--tsv FILE] [ROW...]\n"                             \
    "  ROW             run the rows whose names hold this text; end it with $ to match the end\n"  \
    "  --quick         a fifth of a second for each row, instead of half a second\n"               \
    "  --seconds S     S seconds for each row\n"                                                   \
    "  --only VARIANT  run that variant alone, for a profile\n"                                    \
    "  --tsv FILE      also append each row to FILE\n"

enum { BENCH_MAX_VARIANTS = 8, BENCH_MIN_ROUNDS = 5, BENCH_MAX_ROUNDS = 2001 };

typedef enum bench_role {
    BENCH_BASELINE,   /* the ratio is taken against the fastest of these */
    BENCH_POSTILLION, /* one in each row */
    BENCH_LIMIT,      /* the bare shared-memory loop */
    BENCH_ASIDE       /* shown, but in no ratio */
} bench_role;

/* What carries the library's traffic. The job's launch decides, and not the program. */
typedef enum bench_setting {
    BENCH_SHM,  /* one host, default settings */
    BENCH_MPI,  /* one host under PST_TRANSPORT=mpi, which stands for a fast interconnect */
    BENCH_HOSTS /* several hosts */
} bench_setting;

typedef struct bench_variant {
    const char *name;
    bench_role role;
    /* Does the work `iterations` times on every rank, and returns the seconds that count, usually
     * the difference of two MPI_Wtime calls. The largest over the ranks is used. NULL: left out. */
    double (*run)(void *state, long iterations);
    void *state;
} bench_variant;

static struct {
    int rank, size;
    int hosts;
    bench_setting setting;
    double seconds;
    const char *only, *tsv;
    char **filters;
    int filter_count;
} bench;

/* Ends the job if a result is wrong: a figure for wrong work is worthless. */
#define BENCH_REQUIRE(condition)                                                                   \
    ((condition) ? (void)0 : bench_fail(__FILE__, __LINE__, #condition))
#define BENCH_OK(call)                                                                             \
    (__builtin_expect((call) == 0, 1) ? (void)0 : bench_fail(__FILE__, __LINE__, pst_last_error()))

__attribute__((noreturn, cold)) static inline void bench_fail(const char *file, int line,
                                                              const char *why) {
    fprintf(stderr, "%s:%d: failed on rank %d: %s\n", file, line, bench.rank, why);
    _Exit(1);
}

/* Yields while it waits, so as not to starve a rank that shares the core and is still timing. */
static inline double bench_largest(double value) {
    double largest;
    MPI_Request request;
    MPI_Iallreduce(&value, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) sched_yield();
    return largest;
}

static inline int bench_count_hosts(void) {
    MPI_Comm host;
    int place, first, hosts;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_free(&host);
    first = place == 0;
    MPI_Allreduce(&first, &hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return hosts;
}

/* Reads the arguments. `ranks` is the size of job that the program needs, or 0 for any. */
static inline void bench_start(int argc, char **argv, int ranks) {
    int understood = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.size);
    bench.hosts = bench_count_hosts();
    const char *transport = getenv("PST_TRANSPORT");
    bench.setting = bench.hosts > 1                          ? BENCH_HOSTS
                    : transport && !strcmp(transport, "mpi") ? BENCH_MPI
                                                             : BENCH_SHM;
    bench.seconds = 0.5;
    bench.filters = argv + 1;
    for (int i = 1; i < argc; i++) {
        int has_value = i + 1 < argc;
        if (!strcmp(argv[i], "--quick")) bench.seconds = 0.2;
        else if (!strcmp(argv[i], "--seconds") && has_value) bench.seconds = atof(argv[++i]);
        else if (!strcmp(argv[i], "--only") && has_value) bench.only = argv[++i];
        else if (!strcmp(argv[i], "--tsv") && has_value) bench.tsv = argv[++i];
        else if (argv[i][0] != '-') bench.filters[bench.filter_count++] = argv[i];
        else understood = 0;
    }
    if (understood && bench.seconds > 0 && (!ranks || ranks == bench.size)) return;
    if (bench.rank == 0) {
        fprintf(stderr, "usage: %s " BENCH_USAGE, argv[0]);
        if (ranks) fprintf(stderr, "It needs %d ranks.\n", ranks);
    }
    MPI_Finalize();
    exit(2);
}

/* A row's target in this job's setting. */
static inline double bench_target(double shm, double mpi, double hosts) {
    return bench.setting == BENCH_SHM ? shm : bench.setting == BENCH_MPI ? mpi : hosts;
}

/* Whether the arguments choose this row. Ask before a costly set-up; bench_row asks too. */
static inline int bench_wants(const char *row) {
    char ended[128];
    snprintf(ended, sizeof ended, "%s$", row);
    for (int i = 0; i < bench.filter_count; i++)
        if (strstr(ended, bench.filters[i])) return 1;
    return bench.filter_count == 0;
}

static inline int bench_compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median of `times`, or of their ratios to `divisors`. */
static inline double bench_median(const double *times, const double *divisors, int rounds) {
    static double sorted[BENCH_MAX_ROUNDS];
    for (int i = 0; i < rounds; i++) sorted[i] = divisors ? times[i] / divisors[i] : times[i];
    qsort(sorted, (size_t)rounds, sizeof *sorted, bench_compare);
    return sorted[rounds / 2];
}

/* How many iterations fill two milliseconds. Finding out also warms the variant up. */
static inline long bench_calibrate(const bench_variant *variant) {
    long iterations = 1;
    variant->run(variant->state, 3);
    for (int long_enough = 0; long_enough < 2;) {
        double start = MPI_Wtime();
        variant->run(variant->state, iterations);
        /* It takes two in a row, since one may have been descheduled. */
        long_enough = bench_largest(MPI_Wtime() - start) >= 2e-3 ? long_enough + 1 : 0;
        if (!long_enough) iterations *= 2;
    }
    return iterations;
}

typedef struct bench_results {
    const bench_variant *variants[BENCH_MAX_VARIANTS];
    double microseconds[BENCH_MAX_VARIANTS][BENCH_MAX_ROUNDS];
    int count, rounds;
} bench_results;

static inline void bench_measure(bench_results *results) {
    long iterations[BENCH_MAX_VARIANTS];
    for (int v = 0; v < results->count; v++) iterations[v] = bench_calibrate(results->variants[v]);
    double start = MPI_Wtime();
    for (results->rounds = 0; results->rounds < BENCH_MAX_ROUNDS; results->rounds++) {
        double spent = bench_largest(MPI_Wtime() - start);
        if (results->rounds >= BENCH_MIN_ROUNDS && spent >= bench.seconds) break;
        for (int turn = 0; turn < results->count; turn++) {
            int v = (turn + results->rounds) % results->count;
            const bench_variant *variant = results->variants[v];
            /* Untimed: brings the ranks into step, and this variant's buffers into the cache. */
            variant->run(variant->state, 2);
            double seconds = bench_largest(variant->run(variant->state, iterations[v]));
            results->microseconds[v][results->rounds] = 1e6 * seconds / (double)iterations[v];
        }
    }
}

/* The fastest variant in `role`, or -1. */
static inline int bench_fastest(const bench_results *results, const double *medians,
                                bench_role role) {
    int best = -1;
    for (int v = 0; v < results->count; v++)
        if (results->variants[v]->role == role && (best < 0 || medians[v] < medians[best]))
            best = v;
    return best;
}

static inline double bench_ratio(const bench_results *results, int above, int below) {
    if (above < 0 || below < 0) return 0;
    return bench_median(results->microseconds[above], results->microseconds[below],
                        results->rounds);
}

static inline void bench_report(const char *row, double target, const bench_results *results) {
    static const char *const settings[] = {"shm", "mpi", "hosts"};
    double medians[BENCH_MAX_VARIANTS];
    for (int v = 0; v < results->count; v++)
        medians[v] = bench_median(results->microseconds[v], NULL, results->rounds);
    int baseline = bench_fastest(results, medians, BENCH_BASELINE);
    int ours = bench_fastest(results, medians, BENCH_POSTILLION);
    int limit = bench_fastest(results, medians, BENCH_LIMIT);
    double ratio = bench_ratio(results, baseline, ours);
    double over_limit = bench_ratio(results, ours, limit);
    int met = target > 0 ? ratio >= target : ours >= 0 && medians[ours] < -target;
    const char *verdict = target == 0 || bench.only ? "" : met ? "met" : "MISSED";

    printf("%-5s %-36s", settings[bench.setting], row);
    for (int v = 0; v < results->count; v++)
        printf(" %s %.*f", results->variants[v]->name, medians[v] < 10 ? 3 : 1, medians[v]);
    printf(" us");
    if (ratio > 0) printf(" | ratio %.2f", ratio);
    if (*verdict && target > 0) printf(", target %g %s", target, verdict);
    if (*verdict && target < 0) printf(", target %g us %s", -target, verdict);
    if (over_limit > 0) printf(" | %.2f x limit", over_limit);
    printf("\n");
    fflush(stdout);

    if (!bench.tsv) return;
    FILE *file = fopen(bench.tsv, "a");
    BENCH_REQUIRE(file);
    fprintf(file, "%s\t%s\t%g\t%g\t%g\t%g\t%g\t%g\t%s\t%s\t%d\n", row,
            baseline < 0 ? "" : results->variants[baseline]->name,
            baseline < 0 ? 0 : medians[baseline], ours < 0 ? 0 : medians[ours],
            limit < 0 ? 0 : medians[limit], ratio, over_limit, target, verdict,
            settings[bench.setting], bench.size);
    BENCH_REQUIRE(fclose(file) == 0);
}

/* Measures and prints one row, named "TABLE/ROW". Above 0, `target` is the least ratio of the
 * baseline's time to Postillion's. Below 0, -target is the most microseconds. 0 is no target. */
static inline void bench_row(const char *row, double target, const bench_variant *variants,
                             int count) {
    static bench_results results;
    BENCH_REQUIRE(count <= BENCH_MAX_VARIANTS);
    if (!bench_wants(row)) return;
    results.count = 0;
    for (int v = 0; v < count; v++)
        if (variants[v].run && (!bench.only || !strcmp(bench.only, variants[v].name)))
            results.variants[results.count++] = &variants[v];
    if (results.count == 0) return;
    bench_measure(&results);
    if (bench.rank == 0) bench_report(row, target, &results);
}

#endif
