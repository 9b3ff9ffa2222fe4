# Stands for PostillionMpi.cmake in a build without MPI, which has only serial contexts.

set(POSTILLION_MPI_FLAVOR none)
set(POSTILLION_MPI_MARK pst_library_built_for_no_mpi)
set(CMAKE_INSTALL_RPATH "$ORIGIN" ${CMAKE_INSTALL_RPATH})

# These need MPI.
foreach(part COMPAT COMMAND TESTS BENCHES)
  set(POSTILLION_${part} OFF)
endforeach()

# The installed config.h says the same, so that a program needs no flag.
add_library(postillion_mpi INTERFACE)
target_compile_definitions(postillion_mpi INTERFACE $<BUILD_INTERFACE:PST_HAS_MPI=0>)
set_target_properties(postillion_mpi PROPERTIES EXPORT_NAME mpi)
file(READ include/postillion/config.h text)
string(REPLACE "PST_HAS_MPI 1" "PST_HAS_MPI 0" text "${text}")
file(CONFIGURE OUTPUT package/config.h CONTENT "${text}" @ONLY)
