// In a build without MPI, stands for the little of mpi.h that Postillion's own calls take.
#ifndef POSTILLION_NO_MPI_H
#define POSTILLION_NO_MPI_H

#include <stdint.h>

typedef int MPI_Comm;
typedef int MPI_Datatype;
typedef int MPI_Fint;

// A datatype is its size, above a base that tells it from the numbers of a host's own stand-ins.
enum { PST_DATATYPE_BASE = 0x70737400, PST_DATATYPE_LARGEST = 16 };
#define PST_DATATYPE(type) (PST_DATATYPE_BASE + sizeof(type))
enum { PST_BYTE = PST_DATATYPE(char) };

// A host that has such stand-ins keeps them, whether it defines them before this or after.
#if !defined(MPI_BYTE) && !defined(MPI_INT) && !defined(MPI_DOUBLE)
enum {
    MPI_BYTE = PST_DATATYPE(char),
    MPI_CHAR = PST_DATATYPE(char),
    MPI_SHORT = PST_DATATYPE(short),
    MPI_INT = PST_DATATYPE(int),
    MPI_UNSIGNED = PST_DATATYPE(unsigned),
    MPI_LONG = PST_DATATYPE(long),
    MPI_UNSIGNED_LONG = PST_DATATYPE(unsigned long),
    MPI_LONG_LONG = PST_DATATYPE(long long),
    MPI_FLOAT = PST_DATATYPE(float),
    MPI_DOUBLE = PST_DATATYPE(double),
    MPI_INT8_T = PST_DATATYPE(int8_t),
    MPI_INT16_T = PST_DATATYPE(int16_t),
    MPI_INT32_T = PST_DATATYPE(int32_t),
    MPI_INT64_T = PST_DATATYPE(int64_t),
    MPI_UINT8_T = PST_DATATYPE(uint8_t),
    MPI_UINT16_T = PST_DATATYPE(uint16_t),
    MPI_UINT32_T = PST_DATATYPE(uint32_t),
    MPI_UINT64_T = PST_DATATYPE(uint64_t)
};
#endif

#ifndef MPI_PROC_NULL
enum { MPI_PROC_NULL = -2 };
#endif

#endif
