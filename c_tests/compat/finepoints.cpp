// A program for Finepoints: its sender never waits, and its receiver never starts.
// RUN: ranks=2
// RUN: ranks=2 env=PST_TRANSPORT=mpi
// RUN: ranks=2 env=PST_TRANSPORT=mpi args=multiple
#include <mpiPart.h>
#include <omp.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "check.h"

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

namespace {

int rank;

struct Transfer {
    std::vector<int> data;
    int count, threads;
    MPI_Request request;

    Transfer(int count, int threads) : data(count + 1), count(count), threads(threads) {
        OK(rank == 0 ? MPI_Partitioned_Send_create(data.data(), count, MPI_INT, threads, 1, 4,
                                                   MPI_COMM_WORLD, &request)
                     : MPI_Partitioned_Recv_create(data.data(), count, MPI_INT, 0, 4,
                                                   MPI_COMM_WORLD, &request));
    }

    // The remainder goes to the last thread in even rounds, and is spread out in odd ones.
    int border(int round, int thread) const {
        if (thread == threads) return count;
        return round % 2 ? int(1LL * count * thread / threads) : count / threads * thread;
    }

    void add(int round, int thread) {
        int first = border(round, thread), end = border(round, thread + 1);
        for (int i = first; i < end; i++) data[i] = round * 7919 + i;
        OK(MPI_Partitioned_Add_to_buffer(&request, &data[first], end - first, MPI_INT));
    }

    void send(int round) {
        OK(MPI_Start_part(&request));
        std::vector<std::thread> workers;
        for (int t = 1; t < threads; t++) workers.emplace_back([=] { add(round, t); });
        add(round, 0);
        for (auto &worker : workers) worker.join();
    }

    void receive(int round) {
        MPI_Status status;
        int got;
        OK(MPI_Wait_part(&request, &status));
        OK(MPI_Get_count(&status, MPI_INT, &got));
        CHECK(got == count && status.MPI_SOURCE == 0 && status.MPI_TAG == 4);
        // The sender is ahead by now, and must not reach this buffer.
        if (round % 16 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
        for (int i = 0; i < count; i++) CHECK_EQUAL(data[i], round * 7919 + i);
    }

    void run(int first, int end) {
        for (int round = first; round < end; round++) rank == 0 ? send(round) : receive(round);
    }

    ~Transfer() { OK(MPI_Partitioned_free(&request)); }
};

void no_round_is_lost_or_torn_however_the_count_divides() {
    for (auto [count, threads] : {std::pair{4096, 4}, {1003, 4}, {100001, 3}, {2, 5}, {0, 2}, {9, 1}})
        Transfer(count, threads).run(0, 20);
}

enum Shape { own_share, private_buffer, no_buffer, first_share, short_share, short_private, shapes };

// As Finepoints' own benchmark: one call for each OpenMP thread, and 6 elements that belong to none.
void a_round_ends_with_one_call_for_each_thread() {
    constexpr int count = 1021, threads = 7, share = count / threads;
    for (auto add : {MPI_Partitioned_Add_to_buffer, MPI_Partitioned_Add_to_buffer_a})
        for (int shape = 0; shape < shapes; shape++) {
            const bool is_private = shape == private_buffer || shape == no_buffer || shape == short_private;
            const int given = shape >= short_share ? share - 5 : share;
            std::vector<int> data(count);
            MPI_Request request;
            OK(rank == 0 ? MPI_Partitioned_Send_create(shape == no_buffer ? nullptr : data.data(), count,
                                                       MPI_INT, threads, 1, 5, MPI_COMM_WORLD, &request)
                         : MPI_Partitioned_Recv_create(data.data(), count, MPI_INT, 0, 5, MPI_COMM_WORLD,
                                                       &request));
            for (int round = 1; round <= 2; round++) {
                auto expected = [&](int at) {
                    bool is_added = at < threads * share && at % share < given;
                    if (!is_added) return shape == no_buffer ? 0 : round * count + at;
                    if (is_private) return -round - at / share;
                    return round * count + (shape == first_share ? at % share : at);
                };
                if (rank == 0) {
                    for (int at = 0; at < count; at++) data[at] = round * count + at;
                    OK(MPI_Start_part(&request));
#pragma omp parallel num_threads(threads)
                    {
                        const int thread = omp_get_thread_num();
                        std::vector<int> own(share, -round - thread);
                        const int *part = is_private ? own.data() : &data[shape == first_share ? 0 : thread * share];
                        OK(add(&request, part, given, MPI_INT));
                    }
                    if (shape == short_share && add == MPI_Partitioned_Add_to_buffer)
                        OK(MPI_Wait_part(&request, MPI_STATUS_IGNORE));
                    std::fill(data.begin(), data.end(), 0); // the sender need not wait for that
                } else {
                    OK(MPI_Wait_part(&request, MPI_STATUS_IGNORE));
                    for (int at = 0; at < count; at++) CHECK_EQUAL(data[at], expected(at));
                }
            }
            if (rank == 0) OK(MPI_Wait_part(&request, MPI_STATUS_IGNORE));
            else OK(MPI_Start_part(&request));
            OK(MPI_Partitioned_free(&request));
        }
}

void a_share_may_come_in_several_parts() {
    Transfer transfer(8, 2);
    if (rank == 1) return transfer.receive(0);
    OK(MPI_Start_part(&transfer.request));
    for (int first : {0, 4, 2, 6}) {
        for (int i = first; i < first + 2; i++) transfer.data[i] = i;
        OK(MPI_Partitioned_Add_to_buffer(&transfer.request, &transfer.data[first], 2, MPI_INT));
    }
}

long peak_kib() {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

void a_sender_that_runs_ahead_takes_bounded_memory() {
    Transfer transfer(1 << 18, 2);
    transfer.run(0, 4);
    long before = peak_kib();
    if (rank == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    transfer.run(4, 68);
    CHECK_THAT(peak_kib() - before, <, 16 << 10);
}

void rounds_outlive_a_sender_that_freed_its_request_and_buffer() {
    if (rank == 0) Transfer(50000, 2).run(0, 2);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) Transfer(50000, 2).run(0, 2);
}

void misuse_is_refused_and_the_round_still_arrives() {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    Transfer transfer(10, 2);
    if (rank == 1) return transfer.receive(2);
    auto add = [&](int first, int count) {
        return MPI_Partitioned_Add_to_buffer(&transfer.request, &transfer.data[first], count, MPI_INT);
    };
    CHECK_EQUAL(add(0, 5), MPI_ERR_REQUEST);
    OK(MPI_Start_part(&transfer.request));
    CHECK_EQUAL(MPI_Start_part(&transfer.request), MPI_ERR_REQUEST);
    CHECK_EQUAL(add(6, 5), MPI_ERR_BUFFER);
    transfer.add(2, 0);
    CHECK_EQUAL(add(0, 5), MPI_ERR_REQUEST);
    transfer.add(2, 1);
}

void a_round_that_never_ends_does_not_hold_up_mpi_finalize() {
    Transfer transfer(10, 2);
    if (rank == 0) OK(MPI_Start_part(&transfer.request));
}

} // namespace

#define RUN(name) (check_case = #name, name())

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    RUN(no_round_is_lost_or_torn_however_the_count_divides);
    RUN(a_round_ends_with_one_call_for_each_thread);
    RUN(a_share_may_come_in_several_parts);
    RUN(a_sender_that_runs_ahead_takes_bounded_memory);
    RUN(rounds_outlive_a_sender_that_freed_its_request_and_buffer);
    RUN(misuse_is_refused_and_the_round_still_arrives);
    if (argc > 1) RUN(a_round_that_never_ends_does_not_hold_up_mpi_finalize);
    return MPI_Finalize();
}
