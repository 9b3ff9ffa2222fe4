"""A host with no C header: loads the library and passes its communicator as an MPI_Fint.

host.py LIBRARY MPI_FLAVOR VERSION
"""

import ctypes
import sys

# MPI_COMM_WORLD as each MPI's mpif.h has it, which is also what mpi4py's py2f() gives.
WORLD = {"openmpi": 0, "mpich": 0x44000000}


def main(path: str, flavor: str, version: str) -> None:
    library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    library.pst_last_error.restype = ctypes.c_char_p
    major, minor, patch = map(int, version.split("."))
    assert library.pst_version() == major * 10000 + minor * 100 + patch

    library.MPI_Init(None, None)
    context = ctypes.c_void_p()
    status = library.pst_context_create_fortran(
        WORLD[flavor], None, ctypes.byref(context)
    )
    assert status == 0, library.pst_last_error()
    size = library.pst_size(context)
    assert library.pst_context_destroy(context) == 0, library.pst_last_error()
    library.MPI_Finalize()
    print(f"ring of {size}: ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
