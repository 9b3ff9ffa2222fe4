/* The MPI's own mpi.h, and MPI 4's partitioned calls where that does not declare them. */
#pragma GCC system_header
#include_next <mpi.h>

#if MPI_VERSION < 4 && !defined(POSTILLION_COMPAT_MPI_H)
#define POSTILLION_COMPAT_MPI_H

/* Open MPI 5 has them, although it says that it is MPI 3.1. */
#if !defined(OMPI_MAJOR_VERSION) || OMPI_MAJOR_VERSION < 5
#ifdef __cplusplus
extern "C" {
#endif

int MPI_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                   int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int MPI_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source,
                   int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int MPI_Pready(int partition, MPI_Request request);
int MPI_Pready_range(int partition_low, int partition_high, MPI_Request request);
int MPI_Pready_list(int length, const int array_of_partitions[], MPI_Request request);
int MPI_Parrived(MPI_Request request, int partition, int *flag);

int PMPI_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                    int dest, int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int PMPI_Precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int source,
                    int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request);
int PMPI_Pready(int partition, MPI_Request request);
int PMPI_Pready_range(int partition_low, int partition_high, MPI_Request request);
int PMPI_Pready_list(int length, const int array_of_partitions[], MPI_Request request);
int PMPI_Parrived(MPI_Request request, int partition, int *flag);

#ifdef __cplusplus
}
#endif
#endif
#endif
