/* Finds the MPI's own definition of a call that this library replaces. */
#define _GNU_SOURCE
#include "compat.h"

#ifndef COMPAT_STATIC_MPI
#include <dlfcn.h>

/* Where MPI was loaded before this library, it is the one that has a call which we leave alone. */
static void *find_in_mpi(const char *name) {
    Dl_info mpi;
    void *known = dlsym(RTLD_DEFAULT, "PMPI_Comm_rank");
    void *library = known && dladdr(known, &mpi) ? dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, name) : NULL;
}

void *pst_compat_find_next(const char *name) {
    void *next = dlsym(RTLD_NEXT, name);
    if (next || (next = find_in_mpi(name))) return next;
    /* No MPI call is possible, so there is no error handler either. */
    fprintf(stderr, "postillion: no shared library has %s. To link MPI statically, build Postillion "
                    "with POSTILLION_COMPAT_STATIC_MPI=ON\n", name);
    abort();
}
#endif
