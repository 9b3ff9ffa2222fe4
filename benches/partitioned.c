/* Partitioned transfer between two ranks, against one MPI_Send of the whole buffer, the MPI's own
 * MPI_Psend_init where it has one, and a bare shared-memory loop.
 *
 * "partitioned": a round there and back with fresh data, from before the first ready.
 * "late": workers compute and the last is late; the time from its ready until the receiver is done. */
#define _GNU_SOURCE
#include <postillion.h>
#include <time.h>

#include "harness.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_NATIVE 1
#else
#define HAS_NATIVE 0
#endif

static const double WORK_SECONDS = 100e-6, NOISE = 1;

typedef struct job job;

/* A way to move the buffer. Both ranks `open` both directions before a round. */
typedef struct method {
    void (*open)(job *);
    void (*ready)(job *, int first, int end);
    void (*finish_sending)(job *);
    void (*receive)(job *);
} method;

typedef struct shape {
    int partitions;
    size_t bytes;
    uint64_t *out, *in;
    pst_channel *channels[2];
    MPI_Request requests[2];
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
static void not_yet(job *job, int first, int end) { (void)job, (void)first, (void)end; }
static int total_of(const shape *s) { return s->partitions * (int)s->bytes; }

static void send_whole(job *job) {
    MPI_Send(job->shape->out, total_of(job->shape), MPI_BYTE, 1 - bench.rank, 0, MPI_COMM_WORLD);
}

static void receive_whole(job *job) {
    MPI_Recv(job->shape->in, total_of(job->shape), MPI_BYTE, 1 - bench.rank, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
}

static void ours_open(job *job) { BENCH_OK(pst_start_all(job->shape->channels, 2)); }
static void ours_ready(job *job, int first, int end) {
    pst_channel *channel = job->shape->channels[0];
    for (int p = first; p < end; p++) BENCH_OK(pst_pready(channel, p));
}
static void ours_finish(job *job) { BENCH_OK(pst_wait(job->shape->channels[0])); }
static void ours_receive(job *job) { BENCH_OK(pst_wait(job->shape->channels[1])); }

#if HAS_NATIVE
static void native_open(job *job) { MPI_Startall(2, job->shape->requests); }
static void native_ready(job *job, int first, int end) {
    for (int p = first; p < end; p++) MPI_Pready(p, job->shape->requests[0]);
}
static void native_finish(job *job) { MPI_Wait(&job->shape->requests[0], MPI_STATUS_IGNORE); }
static void native_receive(job *job) { MPI_Wait(&job->shape->requests[1], MPI_STATUS_IGNORE); }
static const method NATIVE = {native_open, native_ready, native_finish, native_receive};
#endif

/* The limit knows that partitions come in order, so one flag stands for about 8 KiB of them. */
static int step_of(const shape *s) { return s->bytes < 4096 ? 8192 / (int)s->bytes : 1; }
static size_t flags_of(const shape *s) { return ((size_t)s->partitions + 127) / 128 * 128; }

/* As pst_start does, it takes the slot back from the receiver's cache. */
static void limit_open(job *job) {
    shape *s = job->shape;
    size_t slot = ++s->stamp % 2 * (flags_of(s) + (size_t)total_of(s));
    s->outbox = s->slots[0] + slot;
    s->inbox = s->slots[1] + slot;
    if (total_of(s) > 2048 && total_of(s) <= 1 << 20) memset(s->outbox + flags_of(s), 0, total_of(s));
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

static const method WHOLE = {nothing, not_yet, send_whole, receive_whole};
static const method OURS = {ours_open, ours_ready, ours_finish, ours_receive};
static const method LIMIT = {limit_open, limit_ready, nothing, limit_receive};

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

static void tell(void) { MPI_Send(NULL, 0, MPI_BYTE, 1 - bench.rank, 1, MPI_COMM_WORLD); }
static void hear(void) {
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - bench.rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Untimed: fresh data on both ranks, both directions started, and rank 1 waiting. */
static void prepare(job *job) {
    refresh(job);
    job->method->open(job);
    bench.rank == 0 ? hear() : tell();
}

static double there_and_back(void *state, long iterations) {
    job *job = state;
    double seconds = 0;
    for (long i = 0; i < iterations; i++) {
        prepare(job);
        if (bench.rank == 0) {
            double start = now();
            send_all(job);
            job->method->receive(job);
            seconds += now() - start;
        } else {
            job->method->receive(job);
            send_all(job);
        }
    }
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
        prepare(job);
        if (bench.rank == 0) {
            job->method->ready(job, 0, last);
            for (double end = now() + NOISE * WORK_SECONDS; (moment = now()) < end;) continue;
            job->method->ready(job, last, last + 1);
            job->method->finish_sending(job);
            double done;
            MPI_Recv(&done, 1, MPI_DOUBLE, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            seconds += (bench.hosts > 1 ? now() : done) - moment;
            job->method->receive(job);
        } else {
            job->method->receive(job);
            moment = now();
            MPI_Send(&moment, 1, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD);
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
    s->slots[0] = s->outbox + -(uintptr_t)s->outbox % 128;
    s->slots[1] = s->inbox + -(uintptr_t)s->inbox % 128;
    MPI_Barrier(MPI_COMM_WORLD);
    return window;
}

static void measure(pst_context *context, const char *row, double (*run)(void *, long),
                    int partitions, size_t bytes, double target) {
    if (!bench_wants(row)) return;
    int peer = 1 - bench.rank, one_host = bench.hosts == 1;
    size_t total = partitions * bytes;
    shape s = {.partitions = partitions, .bytes = bytes};
    BENCH_REQUIRE(!posix_memalign((void **)&s.out, 4096, total));
    BENCH_REQUIRE(!posix_memalign((void **)&s.in, 4096, total));
    memset(s.out, 0, total);
    s.step = step_of(&s);
    BENCH_OK(pst_psend_init(context, s.out, partitions, bytes, MPI_BYTE, peer, 0, &s.channels[0]));
    BENCH_OK(pst_precv_init(context, s.in, partitions, bytes, MPI_BYTE, peer, 0, &s.channels[1]));
    MPI_Win window = one_host ? share(&s) : MPI_WIN_NULL;
    job whole = {&s, &WHOLE, 0}, ours = {&s, &OURS, 1 << 28}, limit = {&s, &LIMIT, 2 << 28};
    bench_variant variants[4] = {{"one-send", BENCH_BASELINE, run, &whole},
                                 {"postillion", BENCH_POSTILLION, run, &ours},
                                 {"limit", BENCH_LIMIT, one_host ? run : NULL, &limit}};
#if HAS_NATIVE
    job native = {&s, &NATIVE, 3 << 28};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Psend_init(s.out, partitions, bytes, MPI_BYTE, peer, 3, world, MPI_INFO_NULL, &s.requests[0]);
    MPI_Precv_init(s.in, partitions, bytes, MPI_BYTE, peer, 3, world, MPI_INFO_NULL, &s.requests[1]);
    /* More would take Open MPI 5 too long. */
    if (partitions <= 1024) variants[3] = (bench_variant){"native", BENCH_ASIDE, run, &native};
#endif
    bench_row(row, one_host ? target : 0, variants, 4);
    for (int way = 0; way < 2; way++) {
        BENCH_OK(pst_channel_destroy(s.channels[way]));
        if (HAS_NATIVE) MPI_Request_free(&s.requests[way]);
    }
    if (one_host) MPI_Win_free(&window);
    free(s.out);
    free(s.in);
}

int main(int argc, char **argv) {
    pst_context *context;
    MPI_Init(&argc, &argv);
    bench_start(argc, argv, 2);
    BENCH_OK(pst_context_create(MPI_COMM_WORLD, NULL, &context));
    measure(context, "partitioned/16 x 64 B", there_and_back, 16, 64, 1);
    measure(context, "partitioned/1024 x 64 B", there_and_back, 1024, 64, 1);
    measure(context, "partitioned/16 x 4 KiB", there_and_back, 16, 4096, 1.5);
    measure(context, "partitioned/64 x 16 KiB", there_and_back, 64, 16384, 1.5);
    measure(context, "partitioned/65536 x 64 B", there_and_back, 65536, 64, 0);
    measure(context, "late/64 x 16 KiB", time_left, 64, 16384, 20);
    BENCH_OK(pst_context_destroy(context));
    return MPI_Finalize();
}
