// Keeps a program and a library that were compiled for different MPIs apart.
//
// An MPI_Comm is a pointer in Open MPI and an int in MPICH, so such a pair would crash. The library
// defines one of the functions below, and the program calls the one that its own mpi.h selects.
//
// If the linker or the loader misses pst_library_built_for_X, the program was compiled with MPI X
// and Postillion with another. `pkg-config --variable=mpicc postillion` names Postillion's.

#ifndef POSTILLION_MPI_ABI_H
#define POSTILLION_MPI_ABI_H

#include "config.h"

#if PST_HAS_MPI
#include <mpi.h>
// The datatype of bytes, under a name that a build without MPI has too.
#define PST_BYTE MPI_BYTE
#else
#include "no_mpi.h"
#endif

#if !PST_HAS_MPI
#define PST_MPI_MARK pst_library_built_for_no_mpi
#elif defined(OPEN_MPI)
#define PST_MPI_MARK pst_library_built_for_open_mpi
#elif defined(MPICH_VERSION)
#define PST_MPI_MARK pst_library_built_for_mpich
#elif defined(MPI_ABI_VERSION)
#define PST_MPI_MARK pst_library_built_for_standard_abi
// That ABI has no such type. Its Fortran handles are those of MPI_Comm_toint.
typedef int MPI_Fint;
#else
#define PST_MPI_MARK pst_library_built_for_unknown_mpi
#endif

#ifdef __cplusplus
extern "C" {
#endif

void PST_MPI_MARK(void);

#ifdef __cplusplus
}
#endif

#endif
