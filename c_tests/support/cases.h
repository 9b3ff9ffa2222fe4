/* Runs a program's cases, each on a fresh postmaster, over every transport and perhaps algorithm.
 *
 *   PROGRAM [TEXT [SETTINGS]]   only the cases whose names hold TEXT, and only with SETTINGS
 */
#ifndef POSTILLION_TESTS_CASES_H
#define POSTILLION_TESTS_CASES_H

#include "mail.h"

typedef struct test_case {
    const char *name;
    void (*run)(void);
    int fewest_ranks;
    const char *settings;
} test_case;

static test_case cases[64];
static int case_count;

/* The settings that choose the transport and algorithm of the case in progress. */
static char path[256];

/* A case with a context of its own. It may end either handle itself, and then sets it to NULL. */
#define CASE_WITH(name, fewest_ranks, settings)                                                    \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        CHECK(case_count < (int)(sizeof cases / sizeof *cases));                                   \
        cases[case_count++] = (test_case){#name, name, fewest_ranks, settings};                    \
    }                                                                                              \
    static void name(void)

/* A case that shares its context with others, which saves time. */
#define CASE(name, fewest_ranks) CASE_WITH(name, fewest_ranks, NULL)

/* For a call that may time out only because the machine is busy. */
#define CHECK_OK_IN_THE_END(call)                                                                  \
    do {                                                                                           \
        pst_status outcome;                                                                        \
        while ((outcome = (call)) == PST_ERROR_TIMEOUT) continue;                                  \
        CHECK_OK(outcome);                                                                         \
    } while (0)

static inline int path_has(const char *setting) { return strstr(path, setting) != NULL; }

static inline pst_context *open_context(const char *settings) {
    char all[512];
    pst_context *made;
    /* A hang should say where it is before the job's time runs out. */
    snprintf(all, sizeof all, "stall_report=20 %s %s", path, settings);
    CHECK_OK(pst_context_create(MPI_COMM_WORLD, all, &made));
    return made;
}

static inline void close_postmaster(void) {
    if (postmaster) CHECK_OK_IN_THE_END(pst_postmaster_destroy(postmaster));
    postmaster = NULL;
}

/* Ends a case after which the ranks cannot go on together. */
static inline void abandon_context(void) {
    CHECK_OK(pst_context_abandon(context));
    context = NULL;
    close_postmaster();
}

static inline void run_case(const test_case *test, pst_context **shared) {
    static char title[512];
    snprintf(title, sizeof title, "%s \"%s\"", test->name, path);
    check_case = title;
    if (!test->settings && !*shared) *shared = open_context("");
    context = test->settings ? open_context(test->settings) : *shared;
    if (test->settings) host_barrier();
    postmaster = open_postmaster(context);
    forget_mail();
    test->run();
    close_postmaster();
    if (test->settings && context) CHECK_OK_IN_THE_END(pst_context_destroy(context));
}

/* Returns the number of cases run. */
static inline int run_path(const char *filter) {
    pst_context *shared = NULL;
    int count = 0;
    for (const test_case *test = cases; test < cases + case_count; test++) {
        if (ranks < test->fewest_ranks || !strstr(test->name, filter)) continue;
        run_case(test, &shared);
        count++;
    }
    if (shared) CHECK_OK(pst_context_destroy(shared));
    return count;
}

typedef enum coverage { DEFAULT_PATH, EVERY_TRANSPORT, EVERY_ALGORITHM } coverage;

/* A program's main. EVERY_ALGORITHM runs each algorithm on each transport. */
static inline int run_cases(int argc, char **argv, coverage cover) {
    const char *transports[] = {argc > 2 ? argv[2] : "", "transport=mpi", "ranks_per_node=2"};
    const char *algorithms[] = {"direct", "sparse", "neighbors", "by_node"};
    int count = 0;
    start_mpi(&argc, &argv);
    if (argc > 2) cover = DEFAULT_PATH;
    for (int t = 0; t < (cover == DEFAULT_PATH ? 1 : ranks > 2 ? 3 : 2); t++) {
        for (int a = 0; a < (cover == EVERY_ALGORITHM ? 4 : 1); a++) {
            snprintf(path, sizeof path, cover == EVERY_ALGORITHM ? "%s exchange=%s" : "%s",
                     transports[t], algorithms[a]);
            count += run_path(argc > 1 ? argv[1] : "");
        }
    }
    CHECK(count > 0);
    if (rank == 0) printf("%d cases passed on %d ranks\n", count, ranks);
    free(mail);
    MPI_Finalize();
    return 0;
}

#endif
