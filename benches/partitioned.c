/* Partitioned transfer between two ranks, against one MPI_Send of the whole buffer or an MPI_Isend
 * for each partition. The MPI's own MPI_Psend_init and a bare shared-memory loop are shown too.
 *
 * "range", "one by one", "threads", "join": a round there and back with fresh data, from before the
 * round is started. "threads" marks one by one, after another thread has marked a round.
 * "one way": rounds in one direction, back to back, with the writing of fresh data included.
 * "receiver last": both ranks send a round and wait, and only then start to receive.
 * "late": workers compute and the last is late; the time from its ready until the receiver is done. */
#define _GNU_SOURCE
#include <postillion.h>
#include <pthread.h>
#include <time.h>

#include "harness.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_NATIVE 1
#else
#define HAS_NATIVE 0
#endif

static const double WORK_SECONDS = 100e-6, NOISE = 1;

enum { OUT, IN, SHAPES = 5, WHOLE_TAG = 0, TELL_TAG, TIME_TAG, NATIVE_TAG, FIRST_PARTITION_TAG };

typedef struct job job;

/* A way to move the buffer. A rank starts each direction that it uses before a round. */
typedef struct method {
    void (*start)(job *, int direction);
    void (*ready)(job *, int first, int end);
    void (*finish_sending)(job *);
    void (*receive)(job *);
} method;

typedef struct shape {
    int partitions;
    size_t bytes;
    int as_range;
    uint64_t *out, *in;
    pst_channel *channels[2];
    MPI_Request native[2], *each[2];
    /* For the limit: each direction's two slots, and this round's, with flags and then data. */
    unsigned char *slots[2], *outbox, *inbox;
    unsigned char stamp;
    int step;
} shape;

struct job {
    shape *shape;
    const method *method;
    uint64_t round;
};

static void nothing(job *job) { (void)job; }
static void no_start(job *job, int direction) { (void)job, (void)direction; }
static void not_yet(job *job, int first, int end) { (void)job, (void)first, (void)end; }
static int total_of(const shape *s) { return s->partitions * (int)s->bytes; }

static void send_whole(job *job) {
    MPI_Send(job->shape->out, total_of(job->shape), MPI_BYTE, 1 - bench.rank, WHOLE_TAG,
             MPI_COMM_WORLD);
}

static void receive_whole(job *job) {
    MPI_Recv(job->shape->in, total_of(job->shape), MPI_BYTE, 1 - bench.rank, WHOLE_TAG,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void each_start(job *job, int direction) {
    const shape *s = job->shape;
    for (int p = 0; direction == IN && p < s->partitions; p++)
        MPI_Irecv((char *)s->in + p * s->bytes, (int)s->bytes, MPI_BYTE, 1 - bench.rank,
                  FIRST_PARTITION_TAG + p, MPI_COMM_WORLD, &s->each[IN][p]);
}

static void each_ready(job *job, int first, int end) {
    const shape *s = job->shape;
    for (int p = first; p < end; p++)
        MPI_Isend((char *)s->out + p * s->bytes, (int)s->bytes, MPI_BYTE, 1 - bench.rank,
                  FIRST_PARTITION_TAG + p, MPI_COMM_WORLD, &s->each[OUT][p]);
}

static void each_wait(const shape *s, int direction) {
    /* Through a variable, since GCC takes MPICH's constant for an array of no size. */
    MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
    MPI_Waitall(s->partitions, s->each[direction], ignore);
}

static void each_finish(job *job) { each_wait(job->shape, OUT); }
static void each_receive(job *job) { each_wait(job->shape, IN); }

static void ours_start(job *job, int direction) {
    BENCH_OK(pst_start(job->shape->channels[direction]));
}

static void ours_ready(job *job, int first, int end) {
    pst_channel *channel = job->shape->channels[OUT];
    if (job->shape->as_range) BENCH_OK(pst_pready_range(channel, first, end - 1));
    else for (int p = first; p < end; p++) BENCH_OK(pst_pready(channel, p));
}

static void ours_finish(job *job) { BENCH_OK(pst_wait(job->shape->channels[OUT])); }
static void ours_receive(job *job) { BENCH_OK(pst_wait(job->shape->channels[IN])); }

#if HAS_NATIVE
static void native_start(job *job, int direction) { MPI_Start(&job->shape->native[direction]); }

static void native_ready(job *job, int first, int end) {
    MPI_Request request = job->shape->native[OUT];
    if (job->shape->as_range) MPI_Pready_range(first, end - 1, request);
    else for (int p = first; p < end; p++) MPI_Pready(p, request);
}

static void native_finish(job *job) { MPI_Wait(&job->shape->native[OUT], MPI_STATUS_IGNORE); }
static void native_receive(job *job) { MPI_Wait(&job->shape->native[IN], MPI_STATUS_IGNORE); }
static const method NATIVE = {native_start, native_ready, native_finish, native_receive};
#endif

/* The limit knows that partitions come in order, so one flag stands for about 8 KiB of them. */
static int step_of(const shape *s) { return s->bytes < 4096 ? 8192 / (int)s->bytes : 1; }
static size_t flags_of(const shape *s) { return ((size_t)s->partitions + 127) / 128 * 128; }

static void limit_start(job *job, int direction) {
    shape *s = job->shape;
    if (direction == IN) return;
    size_t slot = ++s->stamp % 2 * (flags_of(s) + (size_t)total_of(s));
    s->outbox = s->slots[OUT] + slot;
    s->inbox = s->slots[IN] + slot;
}

static void limit_ready(job *job, int first, int end) {
    const shape s = *job->shape;
    for (int p = first; p < end; p++) {
        memcpy(s.outbox + flags_of(&s) + p * s.bytes, (char *)s.out + p * s.bytes, s.bytes);
        if (((p + 1) & (s.step - 1)) == 0 || p + 1 == s.partitions)
            __atomic_store_n(s.outbox + p, s.stamp, __ATOMIC_RELEASE);
    }
}

static void limit_receive(job *job) {
    shape *s = job->shape;
    int step = s->step;
    for (int p = 0; p < s->partitions; p += step) {
        int end = p + step < s->partitions ? p + step : s->partitions;
        while (__atomic_load_n(s->inbox + end - 1, __ATOMIC_ACQUIRE) != s->stamp) continue;
        memcpy((char *)s->in + p * s->bytes, s->inbox + flags_of(s) + p * s->bytes,
               (size_t)(end - p) * s->bytes);
    }
}

static const method WHOLE = {no_start, not_yet, send_whole, receive_whole};
static const method EACH = {each_start, each_ready, each_finish, each_receive};
static const method OURS = {ours_start, ours_ready, ours_finish, ours_receive};
static const method LIMIT = {limit_start, limit_ready, nothing, limit_receive};

/* Writes every cache line, so that no method sends what the peer's cache still holds. */
static void refresh(job *job) {
    uint64_t round = ++job->round;
    for (int at = 0; at < total_of(job->shape) / 8; at += 8) job->shape->out[at] = round + at;
}

static void verify(const job *job) {
#if OMPI_MAJOR_VERSION >= 5
    /* Its own calls were seen to leave stale data here. They are timed all the same. */
    if (job->method == &NATIVE) return;
#endif
    for (int at = 0; at < total_of(job->shape) / 8; at += 8)
        BENCH_REQUIRE(job->shape->in[at] == job->round + at);
}

static void send_all(job *job) {
    job->method->ready(job, 0, job->shape->partitions);
    job->method->finish_sending(job);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Untimed: fresh data on both ranks, and rank 1 about to begin. */
static void prepare(job *job) {
    refresh(job);
    if (bench.rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, TELL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, 0, TELL_TAG, MPI_COMM_WORLD);
}

static void start_both(job *job) {
    job->method->start(job, IN);
    job->method->start(job, OUT);
}

static double there_and_back(void *state, long iterations) {
    job *job = state;
    double seconds = 0;
    for (long i = 0; i < iterations; i++) {
        prepare(job);
        if (bench.rank == 0) {
            double start = now();
            start_both(job);
            send_all(job);
            job->method->receive(job);
            seconds += now() - start;
        } else {
            start_both(job);
            job->method->receive(job);
            send_all(job);
        }
    }
    verify(job);
    return seconds;
}

static double one_way(void *state, long iterations) {
    job *job = state;
    double start = now();
    for (long i = 0; i < iterations; i++) {
        if (bench.rank == 0) {
            refresh(job);
            job->method->start(job, OUT);
            send_all(job);
        } else {
            job->round++;
            job->method->start(job, IN);
            job->method->receive(job);
        }
    }
    double seconds = now() - start;
    if (bench.rank == 1) verify(job);
    return seconds;
}

static double receiver_last(void *state, long iterations) {
    job *job = state;
    shape *s = job->shape;
    double start = now();
    for (long i = 0; i < iterations; i++) {
        refresh(job);
        if (job->method == &WHOLE) {
            /* Two blocking sends would wait for each other. */
            MPI_Sendrecv(s->out, total_of(s), MPI_BYTE, 1 - bench.rank, WHOLE_TAG, s->in, total_of(s),
                         MPI_BYTE, 1 - bench.rank, WHOLE_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            continue;
        }
        job->method->start(job, OUT);
        send_all(job);
        job->method->start(job, IN);
        job->method->receive(job);
    }
    double seconds = now() - start;
    verify(job);
    return seconds;
}

/* One thread plays all the workers, since each rank has one core: all but the last finish together,
 * and the last finishes NOISE times the work after they have been marked. On one host both ranks read
 * the same clock. Across hosts the time includes an empty message back. */
static double time_left(void *state, long iterations) {
    job *job = state;
    int last = job->shape->partitions - 1;
    double seconds = 0;
    for (long i = 0; i < iterations; i++) {
        double moment;
        start_both(job);
        prepare(job);
        if (bench.rank == 0) {
            job->method->ready(job, 0, last);
            for (double end = now() + NOISE * WORK_SECONDS; (moment = now()) < end;) continue;
            job->method->ready(job, last, last + 1);
            job->method->finish_sending(job);
            double done;
            MPI_Recv(&done, 1, MPI_DOUBLE, 1, TIME_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            seconds += (bench.hosts > 1 ? now() : done) - moment;
            job->method->receive(job);
        } else {
            job->method->receive(job);
            moment = now();
            MPI_Send(&moment, 1, MPI_DOUBLE, 0, TIME_TAG, MPI_COMM_WORLD);
            send_all(job);
        }
    }
    verify(job);
    return seconds;
}

static MPI_Win share(shape *s) {
    MPI_Win window;
    MPI_Aint size = (MPI_Aint)(2 * (flags_of(s) + (size_t)total_of(s)) + 4096);
    int unit;
    MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &s->outbox, &window);
    memset(s->outbox, 0, (size_t)size);
    MPI_Win_shared_query(window, 1 - bench.rank, &size, &unit, &s->inbox);
    s->slots[OUT] = s->outbox + -(uintptr_t)s->outbox % 128;
    s->slots[IN] = s->inbox + -(uintptr_t)s->inbox % 128;
    MPI_Barrier(MPI_COMM_WORLD);
    return window;
}

/* A table's rows. The targets are for shared memory, transport=mpi and two hosts. */
typedef struct table {
    const char *name, *settings;
    double (*run)(void *, long);
    const method *baseline;
    int as_range, after_another_thread;
    double targets[3][SHAPES];
} table;

static void *mark_all(void *job) {
    ours_ready(job, 0, ((struct job *)job)->shape->partitions);
    return NULL;
}

static void let_another_thread_mark(job *job) {
    pthread_t thread;
    start_both(job);
    BENCH_REQUIRE(!pthread_create(&thread, NULL, mark_all, job) && !pthread_join(thread, NULL));
    BENCH_OK(pst_wait_all(job->shape->channels, 2));
}

static void measure(const table *t, int partitions, size_t bytes, double target) {
    char row[80];
    int shift = bytes >= 1 << 20 ? 20 : bytes >= 1 << 10 ? 10 : 0;
    snprintf(row, sizeof row, "%s/%d x %zu %s", t->name, partitions, bytes >> shift,
             shift == 20 ? "MiB" : shift ? "KiB" : "B");
    if (!bench_wants(row)) return;
    int peer = 1 - bench.rank;
    int has_limit = bench.setting == BENCH_SHM && t->run != one_way && t->run != receiver_last;
    size_t total = partitions * bytes;
    shape s = {.partitions = partitions, .bytes = bytes, .as_range = t->as_range};
    BENCH_REQUIRE(!posix_memalign((void **)&s.out, 4096, total));
    BENCH_REQUIRE(!posix_memalign((void **)&s.in, 4096, total));
    BENCH_REQUIRE(s.each[OUT] = malloc(2 * (size_t)partitions * sizeof(MPI_Request)));
    s.each[IN] = s.each[OUT] + partitions;
    memset(s.out, 0, total);
    s.step = step_of(&s);
    pst_context *context;
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, t->settings, &context));
    BENCH_OK(pst_psend_init(context, s.out, partitions, bytes, MPI_BYTE, peer, 0, &s.channels[OUT]));
    BENCH_OK(pst_precv_init(context, s.in, partitions, bytes, MPI_BYTE, peer, 0, &s.channels[IN]));
    MPI_Win window = has_limit ? share(&s) : MPI_WIN_NULL;
    job baseline = {&s, t->baseline, 0}, ours = {&s, &OURS, 1 << 28}, limit = {&s, &LIMIT, 2 << 28};
    if (t->after_another_thread) let_another_thread_mark(&ours);
    bench_variant variants[4] = {
        {t->baseline == &EACH ? "isend-each" : "one-send", BENCH_BASELINE, t->run, &baseline},
        {"postillion", BENCH_POSTILLION, t->run, &ours},
        {"limit", BENCH_LIMIT, has_limit ? t->run : NULL, &limit}};
#if HAS_NATIVE
    job native = {&s, &NATIVE, 3 << 28};
    MPI_Psend_init(s.out, partitions, bytes, MPI_BYTE, peer, NATIVE_TAG, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &s.native[OUT]);
    MPI_Precv_init(s.in, partitions, bytes, MPI_BYTE, peer, NATIVE_TAG, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &s.native[IN]);
    /* More would take Open MPI 5 too long. */
    if (partitions <= 1024 && t->run != receiver_last)
        variants[3] = (bench_variant){"native", BENCH_ASIDE, t->run, &native};
#endif
    bench_row(row, target, variants, 4);
    for (int direction = OUT; direction <= IN; direction++) {
        BENCH_OK(pst_channel_destroy(s.channels[direction]));
        if (HAS_NATIVE) MPI_Request_free(&s.native[direction]);
    }
    BENCH_OK(pst_context_destroy(context));
    if (has_limit) MPI_Win_free(&window);
    free(s.each[OUT]);
    free(s.out);
    free(s.in);
}

#define ALL(target) {target, target, target, target, target}

static const table TABLES[] = {
    {"range", NULL, there_and_back, &WHOLE, 1, 0,
     {{1.2, 0.95, 1.5, 1.3, 1.05}, {0.65, 0.85, 0.85, 0.95, 0.95}, {0.9, 0.85, 0.85, 0.95, 0.95}}},
    {"one way", NULL, one_way, &WHOLE, 1, 0,
     {ALL(0), {0, 0.85, 0.85, 0.95, 0.95}, {0, 0.85, 0.85, 0.95, 0.95}}},
    {"one by one", NULL, there_and_back, &EACH, 0, 0, {{3, 10, 2.5, 1.5, 1}, ALL(0.8), ALL(0.9)}},
    {"threads", NULL, there_and_back, &WHOLE, 0, 1, {{0.9, 0.8, 1.8, 1.4, 1.05}, ALL(0), ALL(0)}},
    {"join", "join=on", there_and_back, &WHOLE, 0, 0, {ALL(0), ALL(0.55), ALL(0.8)}},
};
static const table LAST = {"receiver last", NULL, receiver_last, &WHOLE, 1, 0, {ALL(0), ALL(0), ALL(0)}};
static const table LATE = {"late", NULL, time_left, &WHOLE, 0, 0, {ALL(0), ALL(0), ALL(0)}};

int main(int argc, char **argv) {
    static const int partitions[SHAPES] = {16, 1024, 16, 64, 8};
    static const size_t bytes[SHAPES] = {64, 64, 4 << 10, 16 << 10, 1 << 20};
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    bench_start(argc, argv, 2);
    for (const table *t = TABLES; t < TABLES + sizeof TABLES / sizeof *TABLES; t++) {
        /* In shared memory nothing is joined, and over MPI a thread that marked leaves no trace. */
        if (bench.setting == BENCH_SHM ? t->settings != NULL : t->after_another_thread) continue;
        for (int s = 0; s < SHAPES; s++)
            measure(t, partitions[s], bytes[s], t->targets[bench.setting][s]);
        if (t->after_another_thread || t->settings) measure(t, 65536, 64, 0);
    }
    measure(&LAST, 64, 16 << 10, 0);
    measure(&LATE, 64, 16 << 10, bench_target(20, 0, 0));
    return MPI_Finalize();
}
