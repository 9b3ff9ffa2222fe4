# Finds one MPI, with its own launcher, and describes it for the rest of the build:
#
#   postillion_mpi                the target to link
#   POSTILLION_MPI_MARK           what PST_MPI_MARK expands to
#   POSTILLION_MPI_FLAVOR         openmpi, mpich or other
#   POSTILLION_MPI_INCLUDE_DIRS   for the compiler and bindgen
#   POSTILLION_MPI_PC_LIBS        its libraries, as pkg-config flags
#   POSTILLION_MPI_RPATH          their directories, where the loader would not look

include(PostillionProbeMpi)

# FindMPI caches what a wrapper told it, and would go on using that with another wrapper.
function(postillion_forget_mpi)
  get_cmake_property(names CACHE_VARIABLES)
  list(FILTER names INCLUDE REGEX "^MPI_")
  list(REMOVE_ITEM names MPI_C_COMPILER)
  if(MPIEXEC_EXECUTABLE STREQUAL POSTILLION_LAST_MPIEXEC)
    list(APPEND names MPIEXEC_EXECUTABLE)
  endif()
  foreach(name IN LISTS names)
    unset(${name} CACHE)
  endforeach()
endfunction()

# Sets `result` to the program `name` that belongs with the wrapper `mpicc`, if there is one.
# The last link on the way decides: Debian switches mpicc and mpiexec separately.
function(postillion_mpi_sibling result mpicc name)
  while(TRUE)
    cmake_path(GET mpicc PARENT_PATH directory)
    if(mpicc MATCHES "/mpii?c[cx]([^/]*)$")
      if(EXISTS "${directory}/${name}${CMAKE_MATCH_1}")
        set(${result} "${directory}/${name}${CMAKE_MATCH_1}" PARENT_SCOPE)
      endif()
    endif()
    if(NOT IS_SYMLINK "${mpicc}")
      return()
    endif()
    file(READ_SYMLINK "${mpicc}" mpicc)
    cmake_path(ABSOLUTE_PATH mpicc BASE_DIRECTORY "${directory}")
  endwhile()
endfunction()

if(PROJECT_IS_TOP_LEVEL)
  if(MPI_C_COMPILER)
    find_program(wrapper "${MPI_C_COMPILER}" NO_CACHE)
    if(NOT wrapper)
      message(FATAL_ERROR "MPI_C_COMPILER is \"${MPI_C_COMPILER}\", which is not a program")
    endif()
    set(MPI_C_COMPILER "${wrapper}" CACHE FILEPATH "MPI compiler for C" FORCE)
  endif()
  if(DEFINED POSTILLION_LAST_MPICC AND NOT MPI_C_COMPILER STREQUAL POSTILLION_LAST_MPICC)
    postillion_forget_mpi()
  endif()
  set(given_mpiexec "${MPIEXEC_EXECUTABLE}")
endif()

# A parent project's choice stands, also if it was made for C++ alone.
if(MPI_CXX_FOUND AND NOT MPI_C_COMPILER)
  set(mpi_language CXX)
else()
  set(mpi_language C)
  find_package(MPI 3.1 COMPONENTS C)
  if(NOT MPI_C_FOUND)
    message(FATAL_ERROR "Postillion needs MPI 3.1 or later. Install one (Debian: libopenmpi-dev; "
      "Fedora: openmpi-devel), or name its compiler wrapper with -DMPI_C_COMPILER=...")
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT given_mpiexec)
    postillion_mpi_sibling(MPIEXEC_EXECUTABLE "${MPI_C_COMPILER}" mpiexec)
    set(MPIEXEC_EXECUTABLE "${MPIEXEC_EXECUTABLE}" CACHE FILEPATH "MPI's launcher" FORCE)
  endif()
  set(POSTILLION_LAST_MPICC "${MPI_C_COMPILER}" CACHE INTERNAL "")
  set(POSTILLION_LAST_MPIEXEC "${MPIEXEC_EXECUTABLE}" CACHE INTERNAL "")
endif()

postillion_mpi_sibling(POSTILLION_MPICXX "${MPI_C_COMPILER}" mpicxx)

set(POSTILLION_MPI_INCLUDE_DIRS ${MPI_${mpi_language}_INCLUDE_DIRS})
set(POSTILLION_MPI_LIBRARIES ${MPI_${mpi_language}_LIBRARIES})
list(FILTER POSTILLION_MPI_LIBRARIES EXCLUDE REGEX "/libmpi[^/]*cxx[^/]*$")
list(TRANSFORM POSTILLION_MPI_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE flags)
postillion_probe_mpi(POSTILLION_MPI_MARK POSTILLION_MPI_HEADER_DIR
  "${CMAKE_C_COMPILER}" "-I${PROJECT_SOURCE_DIR}/include" ${flags})
if(NOT POSTILLION_MPI_MARK)
  message(FATAL_ERROR "${CMAKE_C_COMPILER} cannot read the mpi.h of ${MPI_C_COMPILER}")
endif()
# FindMPI names no directory when the compiler is itself a wrapper, but bindgen needs one.
if(NOT POSTILLION_MPI_INCLUDE_DIRS)
  set(POSTILLION_MPI_INCLUDE_DIRS "${POSTILLION_MPI_HEADER_DIR}")
endif()

if(POSTILLION_MPI_MARK MATCHES "open_mpi$")
  set(POSTILLION_MPI_FLAVOR openmpi)
elseif(POSTILLION_MPI_MARK MATCHES "mpich$")
  set(POSTILLION_MPI_FLAVOR mpich)
else()
  set(POSTILLION_MPI_FLAVOR other)
endif()

# Sets `result` to the items as pkg-config flags, each after `prefix`.
function(postillion_pc_flags result prefix)
  list(TRANSFORM ARGN REPLACE " " "\\\\ " OUTPUT_VARIABLE flags)
  list(TRANSFORM flags PREPEND "${prefix}")
  list(JOIN flags " " flags)
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

set(POSTILLION_MPI_LIBRARY_DIRS "")
set(names "")
foreach(library IN LISTS POSTILLION_MPI_LIBRARIES)
  if(library MATCHES "^(.*)/lib([^/]+)\\.(so|a)$")
    list(APPEND POSTILLION_MPI_LIBRARY_DIRS "${CMAKE_MATCH_1}")
    list(APPEND names "${CMAKE_MATCH_2}")
  endif()
endforeach()
list(REMOVE_DUPLICATES POSTILLION_MPI_LIBRARY_DIRS)
postillion_pc_flags(directories -L ${POSTILLION_MPI_LIBRARY_DIRS})
postillion_pc_flags(names -l ${names})
set(POSTILLION_MPI_PC_LIBS "${directories} ${names}")

set(POSTILLION_MPI_RPATH ${POSTILLION_MPI_LIBRARY_DIRS})
list(REMOVE_ITEM POSTILLION_MPI_RPATH ${CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES}
  /lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(CMAKE_INSTALL_RPATH "$ORIGIN" ${CMAKE_INSTALL_RPATH} ${POSTILLION_MPI_RPATH})

# Without these, mpi.h gives C++ the bindings that MPI 3 removed, which need a library of their own.
set(POSTILLION_MPI_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# Paths, not MPI::MPI_C: that target exists only in projects that enable C and find the same MPI.
add_library(postillion_mpi INTERFACE)
target_include_directories(postillion_mpi SYSTEM INTERFACE ${POSTILLION_MPI_INCLUDE_DIRS})
target_compile_definitions(postillion_mpi INTERFACE ${POSTILLION_MPI_DEFINITIONS})
target_link_libraries(postillion_mpi INTERFACE ${POSTILLION_MPI_LIBRARIES})
set_target_properties(postillion_mpi PROPERTIES EXPORT_NAME mpi)
