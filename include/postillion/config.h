// How the library was built. An install without MPI has 0 here.
#ifndef PST_HAS_MPI
#define PST_HAS_MPI 1
#endif
