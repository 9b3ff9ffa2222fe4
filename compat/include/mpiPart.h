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

/* Says that `count` elements at `part`, which lies in the send buffer, are ready. Any thread may call
 * it. The parts of a round may have any sizes, and cover the buffer once. */
int MPI_Partitioned_Add_to_buffer(MPI_Request *request, const void *part, int count,
                                  MPI_Datatype datatype);

/* Waits for the round. A receiver that has not started one waits for the next. */
int MPI_Wait_part(MPI_Request *request, MPI_Status *status);

/* A round that has been added whole still arrives, and the buffer may be freed at once. */
int MPI_Partitioned_free(MPI_Request *request);

#ifdef __cplusplus
}
#endif

#endif
