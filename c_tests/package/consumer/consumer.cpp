// The same program, compiled as C++ beside the C++ header, and with mpi.h first as hosts have it.
#include <mpi.h>

#include <postillion.hpp>

#include "consumer.c"
