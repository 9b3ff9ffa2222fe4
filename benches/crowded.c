/* Steps on a full node, against MPI's collectives, and the shared memory that they take.
 * BENCH: 8,32,64,128 shm */
#include "harness.h"
#include "limit.h"

#include <postillion.h>
#include <sys/statvfs.h>

enum { ADD = 1, MESSAGES = 16 };

/* A message as the baseline packs it. */
typedef struct record {
    uint64_t head, value;
} record;

typedef struct job {
    pst_context *context;
    pst_postmaster *postmaster;
    int peers; /* how many ranks, from the next one on, get messages */
    uint64_t sum;
    record *out, *in;
    mailboxes boxes;
    uint32_t passes;
} job;

#ifdef OPEN_MPI
#define COLLECTIVE(blocking, nonblocking, ...) blocking(__VA_ARGS__)
#else
/* Other MPIs cannot be told to yield, and would spin away a time slice for each message. */
#define COLLECTIVE(blocking, nonblocking, ...)                                                     \
    do {                                                                                           \
        MPI_Request request;                                                                       \
        nonblocking(__VA_ARGS__, &request);                                                        \
        for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) sched_yield();    \
    } while (0)
#endif

static double run_barriers(void *state, long iterations) {
    (void)state;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) COLLECTIVE(MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

static double run_counter(void *state, long iterations) {
    job *j = state;
    _Atomic uint32_t *counter = &mailbox_for(&j->boxes, 0, 0, 0)->step;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        uint32_t all = ++j->passes * (uint32_t)bench.size;
        atomic_fetch_add(counter, 1);
        while ((int32_t)(atomic_load(counter) - all) < 0) sched_yield();
    }
    return MPI_Wtime() - start;
}

/* The collective alone: it neither packs the messages nor dispatches them. */
static double run_alltoalls(void *state, long iterations) {
    job *j = state;
    int bytes = MESSAGES * sizeof(record);
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++)
        COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, j->out, bytes, MPI_BYTE, j->in, bytes, MPI_BYTE,
                   MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

static int add(void *sum, const pst_message *message) {
    *(uint64_t *)sum += *(const uint64_t *)message->data;
    return 0;
}

static double run_steps(void *state, long iterations) {
    job *j = state;
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        j->sum = 0;
        for (int peer = 1; peer <= j->peers; peer++) {
            int to = (bench.rank + peer) % bench.size;
            for (uint64_t value = 1; value <= MESSAGES; value++)
                BENCH_OK(pst_send(j->postmaster, to, ADD, value, &value, sizeof value));
        }
        BENCH_OK(pst_exchange(j->postmaster));
        BENCH_REQUIRE(j->sum == (uint64_t)j->peers * MESSAGES * (MESSAGES + 1) / 2);
    }
    return MPI_Wtime() - start;
}

static void open_job(job *j, int peers) {
    j->peers = peers;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &j->context));
    BENCH_OK(pst_postmaster_create(j->context, &j->postmaster));
    BENCH_OK(pst_on_message(j->postmaster, ADD, add, &j->sum));
}

static void close_job(job *j) {
    BENCH_OK(pst_postmaster_destroy(j->postmaster));
    BENCH_OK(pst_context_destroy(j->context));
}

static const char *row_name(const char *what) {
    static char name[64];
    snprintf(name, sizeof name, "full node/%d ranks, %s", bench.size, what);
    return name;
}

/* The KiB in use in /dev/shm, while all ranks stand still. */
static double dev_shm_used(void) {
    struct statvfs space;
    bench_largest(0);
    BENCH_REQUIRE(statvfs("/dev/shm", &space) == 0);
    return bench_largest((double)(space.f_blocks - space.f_bfree) * (double)space.f_frsize / 1024);
}

/* What a job takes is what its end gives back, which leaves out what MPI has touched meanwhile. */
static void memory_row(const char *what, int peers, double most) {
    job j = {0};
    if (!bench_wants(row_name(what)) || bench.only) return;
    open_job(&j, peers);
    run_steps(&j, 100);
    double during = dev_shm_used();
    close_job(&j);
    double each = (during - dev_shm_used()) / bench.size;
    if (bench.rank != 0) return;
    printf("shm   %-36s %.0f KiB of /dev/shm for each rank", row_name(what), each);
    if (most > 0) printf(" | target %g %s", most, each <= most ? "met" : "MISSED");
    printf("\n");
}

static void time_rows(void) {
    job j = {.boxes = mailboxes_open(0)};
    j.out = calloc((size_t)bench.size, MESSAGES * sizeof(record));
    j.in = calloc((size_t)bench.size, MESSAGES * sizeof(record));
    BENCH_REQUIRE(j.out && j.in);
    open_job(&j, 0);
    const bench_variant empty[] = {
        {"barrier", BENCH_BASELINE, run_barriers, &j},
        {"postillion", BENCH_POSTILLION, run_steps, &j},
        {"counter", BENCH_LIMIT, j.boxes.base ? run_counter : NULL, &j},
    };
    bench_row(row_name("empty"), bench.size >= 64 ? 4 : 0, empty, 3);
    j.peers = bench.size;
    const bench_variant full[] = {
        {"alltoall", BENCH_BASELINE, run_alltoalls, &j},
        {"postillion", BENCH_POSTILLION, run_steps, &j},
    };
    bench_row(row_name("16 to all"), bench.size == 64 ? 2 : 0, full, 2);
    close_job(&j);
    mailboxes_close(&j.boxes);
    free(j.out);
    free(j.in);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 0);
    time_rows();
    memory_row("memory, 2 peers", 2, 320);
    memory_row("memory, all peers", bench.size, bench.size <= 64 ? 768 : 0);
    MPI_Finalize();
    return 0;
}
