/* The Finepoints interface to partitioned transfer. Errors go to the communicator's handler. */
#ifndef POSTILLION_COMPAT_MPIPART_H
#define POSTILLION_COMPAT_MPIPART_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `count` is the whole buffer's. `threads` says how finely to cut it. */
int MPI_Partitioned_Send_create(const void *buf, int count, MPI_Datatype datatype, int threads,
                                int dest, int tag, MPI_Comm comm, MPI_Request *request);
int MPI_Partitioned_Recv_create(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                                MPI_Comm comm, MPI_Request *request);

/* Begins a round. With one in flight it first waits for that, so a sender is never more than two
 * rounds ahead of its receiver. */
int MPI_Start_part(MPI_Request *request);

/* Adds `count` elements at `part` to the round, and copies them. Any thread may call it.
 *
 * A part in the send buffer keeps its place. One elsewhere goes to the share of the calling OpenMP
 * thread: a share is `count / threads` elements, by the arguments of the create call.
 *
 * The round ends once the buffer is covered, or once each of the `threads` shares has been added. What
 * no call has covered by then is taken from the send buffer. If a part in the send buffer is shorter than
 * its share, more may follow, and such a round ends only with the sender's next start, wait or free. */
int MPI_Partitioned_Add_to_buffer(MPI_Request *request, const void *part, int count,
                                  MPI_Datatype datatype);

/* The same, but the round ends with the call for its last share, also if parts were short. */
int MPI_Partitioned_Add_to_buffer_a(MPI_Request *request, const void *part, int count,
                                    MPI_Datatype datatype);

/* Waits for the round. A receiver that has not started one waits for the next. */
int MPI_Wait_part(MPI_Request *request, MPI_Status *status);

/* A round that has been added whole still arrives, and the buffer may be freed at once. */
int MPI_Partitioned_free(MPI_Request *request);

#ifdef __cplusplus
}
#endif

#endif
