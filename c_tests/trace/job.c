// A job to trace, for the scripts beside it: `job SCENARIO [STEPS]`, with PST_TRACE set.
// On its own it checks that a path which cannot be written is refused.
// RUN: ranks=3
#include <postillion.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

enum { WORK_US = 1000, DELAY_US = 4000 };

static int rank, size;
static const char *scenario = "";

static int is(const char *name) { return strcmp(scenario, name) == 0; }

static int number(const char *variable) { return getenv(variable) ? atoi(getenv(variable)) : -1; }

static int take(void *user, const pst_message *message) {
    (void)user;
    if (is("handler") && rank == number("LATE") && message->size == 8) usleep(DELAY_US);
    if (is("sets") && rank == number("LATE") && message->kind == PST_KIND_SET) usleep(DELAY_US);
    return 0;
}

static int give(void *user, const pst_message *message, pst_reply *reply) {
    (void)user;
    return pst_reply_append(reply, &message->target, sizeof message->target);
}

static void refuse_bad_paths(void) {
    const char *paths[] = {"trace=No Such Folder/run.json", "trace=.", "trace=/dev/null"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        pst_context *context;
        CHECK_STATUS(pst_context_create(MPI_COMM_WORLD, paths[i], &context), PST_ERROR_SETTING,
                     paths[i] + strlen("trace="));
        CHECK(context == NULL);
    }
}

static void compute(int step, int steps) {
    const int late = is("moving") ? step % size : is("handler") || is("sets") ? -1 : number("LATE");
    if (is("spike")) {
        if (rank == late && step == steps / 3) usleep(400000);
    } else {
        usleep(WORK_US + (rank == late ? DELAY_US : 0));
    }
}

// One of each thing that is no step.
static void use_the_rest(pst_context *context, pst_postmaster *postmaster, int next, int previous) {
    double out[4] = {0}, in[4];
    pst_channel *channels[2];
    size_t got;
    CHECK_OK(pst_set(postmaster, next, 0, 0, out, 24));
    CHECK_OK(pst_get(postmaster, next, 0, 0, NULL, 0, in, sizeof in, &got));
    CHECK_OK(pst_fence(postmaster));
    CHECK_OK(pst_allreduce(context, out, in, 1, PST_TYPE_DOUBLE, PST_OP_SUM));
    CHECK_OK(pst_psend_init(context, out, 2, 2, MPI_DOUBLE, next, 0, &channels[0]));
    CHECK_OK(pst_precv_init(context, in, 2, 2, MPI_DOUBLE, previous, 0, &channels[1]));
    CHECK_OK(pst_start_all(channels, 2));
    CHECK_OK(pst_pready_range(channels[0], 0, 1));
    CHECK_OK(pst_wait_all(channels, 2));
    CHECK_OK(pst_channel_destroy(channels[0]));
    CHECK_OK(pst_channel_destroy(channels[1]));
}

// In each step a rank sends 100 bytes to the next one, and 8 to the one before.
static void run(MPI_Comm comm, int steps) {
    static const char payload[100];
    pst_context *context;
    pst_postmaster *postmaster;
    CHECK_OK(pst_context_create(comm, NULL, &context));
    CHECK_OK(pst_postmaster_create(context, &postmaster));
    CHECK_OK(pst_on_message(postmaster, 0, take, NULL));
    CHECK_OK(pst_on_get(postmaster, 0, give, NULL));
    rank = pst_rank(context), size = pst_size(context);
    const int ring[] = {(rank + 1) % size, (rank + size - 1) % size};
    if (getenv("NEIGHBORS")) CHECK_OK(pst_declare_neighbors(postmaster, ring, 2));
    if (is("moved")) CHECK_EQUAL(chdir("/"), 0);

    for (int step = 0; step < steps; step++) {
        double value = 0;
        compute(step, steps);
        if (is("solver")) {
            CHECK_OK(pst_allreduce(context, &value, &value, 1, PST_TYPE_DOUBLE, PST_OP_SUM));
            continue;
        }
        CHECK_OK(pst_send(postmaster, ring[0], 0, 0, payload, 100));
        CHECK_OK(pst_send(postmaster, ring[1], 0, 0, payload, 8));
        if (is("resumed") && rank == 1 && step % 2) usleep(400000);
        if (is("sets")) CHECK_OK(pst_set(postmaster, ring[0], 0, 0, payload, 1));
        if (is("spin")) {
            CHECK_OK(pst_exchange_begin(postmaster));
            for (int done = 0; !done;) CHECK_OK(pst_exchange_test(postmaster, &done));
            CHECK_OK(pst_exchange_end(postmaster));
            continue;
        }
        pst_status status;
        do status = pst_exchange(postmaster);
        while (is("resumed") && status == PST_ERROR_TIMEOUT);
        CHECK_OK(status);
    }

    if (is("everything")) use_the_rest(context, postmaster, ring[0], ring[1]);
    if (is("full")) {
        const struct rlimit small = {2000, 2000};
        CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &small), 0);
    }
    if (is("hang")) {
        // Rank 1 never comes, and the job ends with no further call of the library.
        if (rank != 1) CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_TIMEOUT, "has waited");
        MPI_Barrier(comm);
        _Exit(0);
    }
    if (is("abandon")) {
        if (rank != 1) CHECK_STATUS(pst_exchange(postmaster), PST_ERROR_STATE, "abandoned");
        CHECK_OK(pst_context_abandon(context));
        CHECK_OK(pst_postmaster_destroy(postmaster));
    } else if (!is("kept") && !is("resumed")) {
        CHECK_OK(pst_postmaster_destroy(postmaster));
        CHECK_OK(pst_context_destroy(context));
    }
}

int main(int argc, char **argv) {
    const int steps = argc > 2 ? atoi(argv[2]) : 5;
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        scenario = argv[1];
        run(MPI_COMM_WORLD, steps);
    } else {
        refuse_bad_paths();
    }
    if (is("contexts")) {
        MPI_Comm half;
        MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &half);
        setenv("PST_IO_RANK", "1", 1);
        run(half, steps + 1);
        MPI_Comm_free(&half);
    }
    MPI_Finalize();
    return 0;
}
