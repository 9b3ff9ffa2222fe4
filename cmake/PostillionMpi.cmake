# Finds one MPI, with its own launcher, and describes it for the rest of the build:
#
#   postillion_mpi                the target to link
#   POSTILLION_MPI_MARK           what PST_MPI_MARK expands to
#   POSTILLION_MPI_FLAVOR         openmpi, mpich or other
#   POSTILLION_MPI_VERSION        of the standard
#   POSTILLION_MPI_FLAGS          what the compiler needs to read its mpi.h
#   POSTILLION_MPI_INCLUDE_DIRS, _DEFINITIONS, _OPTIONS, _LINK_FLAGS   what its users get
#   POSTILLION_MPI_LINK_WORDS     its libraries, as -L and -l
#   POSTILLION_MPI_RPATH          their directories, where the loader would not look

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

# Sets `result` to the program `name` that belongs with the C or C++ wrapper `mpicc`, if there is one.
# The last link on the way decides: Debian switches mpicc and mpiexec separately.
function(postillion_mpi_sibling result mpicc name)
  while(TRUE)
    cmake_path(GET mpicc PARENT_PATH directory)
    if(mpicc MATCHES "/mpi(cxx|c\\+\\+|CC|icp[cx]|i?c[cx]|gcc|gxx)([^/]*)$")
      # mpicc_abi has an mpicxx_abi, and shares the launcher of mpicc.
      set(suffix "${CMAKE_MATCH_2}")
      if(suffix STREQUAL "_abi" AND name STREQUAL "mpiexec")
        set(suffix "")
      endif()
      if(EXISTS "${directory}/${name}${suffix}")
        set(${result} "${directory}/${name}${suffix}" PARENT_SCOPE)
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

# A parent project's choice stands, also if it was made for C++ alone, or only names a wrapper.
if(NOT DEFINED POSTILLION_MPI_LANGUAGES)
  set(languages CXX)
  if(MPI_C_COMPILER)
    list(APPEND languages C)
  endif()
  set(POSTILLION_MPI_LANGUAGES "${languages}" CACHE INTERNAL "Where the project may choose an MPI")
endif()
if(NOT MPI_C_COMPILER AND NOT MPI_CXX_FOUND AND NOT CMAKE_C_COMPILER MATCHES "/mpi[^/]*$")
  foreach(name IN ITEMS "${MPI_CXX_COMPILER}" "${CMAKE_CXX_COMPILER}")
    unset(wrapper)
    find_program(wrapper NAMES "${name}" NO_CACHE)
    if(wrapper AND NOT MPI_C_COMPILER)
      postillion_mpi_sibling(MPI_C_COMPILER "${wrapper}" mpicc)
    endif()
  endforeach()
  if(MPI_C_COMPILER)
    set(MPI_C_COMPILER "${MPI_C_COMPILER}" CACHE FILEPATH "MPI compiler for C" FORCE)
  endif()
endif()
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

set(POSTILLION_MPI_VERSION "${MPI_${mpi_language}_VERSION}")
set(POSTILLION_MPI_INCLUDE_DIRS ${MPI_${mpi_language}_INCLUDE_DIRS})
set(POSTILLION_MPI_DEFINITIONS ${MPI_${mpi_language}_COMPILE_DEFINITIONS})
set(POSTILLION_MPI_OPTIONS ${MPI_${mpi_language}_COMPILE_OPTIONS})
set(POSTILLION_MPI_LIBRARIES ${MPI_${mpi_language}_LIBRARIES})
separate_arguments(POSTILLION_MPI_LINK_FLAGS UNIX_COMMAND "${MPI_${mpi_language}_LINK_FLAGS}")

# When the compiler is itself a wrapper, as Cray's is, FindMPI names nothing. Users with another
# compiler need what it adds unseen.
if(NOT POSTILLION_MPI_LIBRARIES)
  set(names ${CMAKE_${mpi_language}_IMPLICIT_LINK_LIBRARIES})
  list(FILTER names EXCLUDE REGEX
    "^(c|m|dl|rt|pthread|gcc.*|gcov|stdc\\+\\+|c\\+\\+|unwind|.*san|.*clang_rt.*|g?i?omp5?)$")
  list(REMOVE_DUPLICATES names)
  foreach(name IN LISTS names)
    unset(library)
    find_library(library "${name}" PATHS ${CMAKE_${mpi_language}_IMPLICIT_LINK_DIRECTORIES}
      NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(library)
      list(APPEND POSTILLION_MPI_LIBRARIES "${library}")
    endif()
  endforeach()
endif()
list(FILTER POSTILLION_MPI_LIBRARIES EXCLUDE REGEX "/libmpi[^/]*cxx[^/]*$")
list(FILTER POSTILLION_MPI_DEFINITIONS EXCLUDE REGEX "SKIP_MPICXX|_MPICC_H")
# Some packagers' wrappers repeat the flags that the MPI itself was built with.
list(FILTER POSTILLION_MPI_OPTIONS EXCLUDE REGEX "^-f(lto|fat-lto)")
list(FILTER POSTILLION_MPI_LINK_FLAGS EXCLUDE REGEX "^-f(lto|fat-lto)|-Bsymbolic")

postillion_compiler(compiler C)
postillion_found_mpi_flags(flags ${mpi_language})
if(NOT flags)
  postillion_compiler(compiler ${mpi_language})
endif()
postillion_probe_mpi(POSTILLION_MPI_MARK POSTILLION_MPI_HEADER_DIR
  ${compiler} "-I${PROJECT_SOURCE_DIR}/include" ${flags})
if(NOT POSTILLION_MPI_MARK)
  list(JOIN compiler " " compiler)
  message(FATAL_ERROR "${compiler} cannot read the mpi.h of ${MPI_${mpi_language}_COMPILER}")
endif()
if(NOT POSTILLION_MPI_INCLUDE_DIRS)
  set(POSTILLION_MPI_INCLUDE_DIRS "${POSTILLION_MPI_HEADER_DIR}")
  # MPICH has one mpi.h for both its ABIs, and its wrapper says which.
  if(POSTILLION_MPI_MARK MATCHES "standard_abi$")
    list(APPEND POSTILLION_MPI_DEFINITIONS MPI_ABI)
  endif()
endif()
list(TRANSFORM POSTILLION_MPI_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE POSTILLION_MPI_FLAGS)
list(TRANSFORM POSTILLION_MPI_DEFINITIONS PREPEND -D OUTPUT_VARIABLE flags)
list(APPEND POSTILLION_MPI_FLAGS ${flags} ${POSTILLION_MPI_OPTIONS})

# The parent may look for its MPI only after it has added this project.
if(NOT PROJECT_IS_TOP_LEVEL)
  postillion_set_own_mpi(${POSTILLION_MPI_MARK} "${POSTILLION_MPI_HEADER_DIR}" "${MPI_C_COMPILER}"
    "${POSTILLION_MPICXX}" "${PROJECT_SOURCE_DIR}/include" "${POSTILLION_MPI_LANGUAGES}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL postillion_require_same_mpi)
endif()

if(POSTILLION_MPI_MARK MATCHES "open_mpi$")
  set(POSTILLION_MPI_FLAVOR openmpi)
elseif(POSTILLION_MPI_MARK MATCHES "mpich$")
  set(POSTILLION_MPI_FLAVOR mpich)
else()
  set(POSTILLION_MPI_FLAVOR other)
endif()

set(POSTILLION_MPI_LIBRARY_DIRS "")
set(names "")
foreach(library IN LISTS POSTILLION_MPI_LIBRARIES)
  if(library MATCHES "^(.*)/lib([^/]+)\\.(so|a|dylib)$")
    list(APPEND POSTILLION_MPI_LIBRARY_DIRS "${CMAKE_MATCH_1}")
    list(APPEND names "-l${CMAKE_MATCH_2}")
  else()
    list(APPEND POSTILLION_MPI_LINK_FLAGS "${library}")
  endif()
endforeach()
list(REMOVE_DUPLICATES POSTILLION_MPI_LIBRARY_DIRS)
list(TRANSFORM POSTILLION_MPI_LIBRARY_DIRS PREPEND -L OUTPUT_VARIABLE POSTILLION_MPI_LINK_WORDS)
list(APPEND POSTILLION_MPI_LINK_WORDS ${names})

set(POSTILLION_MPI_RPATH ${POSTILLION_MPI_LIBRARY_DIRS})
list(REMOVE_ITEM POSTILLION_MPI_RPATH ${CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES}
  /lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
set(CMAKE_INSTALL_RPATH "$ORIGIN" ${CMAKE_INSTALL_RPATH} ${POSTILLION_MPI_RPATH})

# Without these, mpi.h gives C++ the bindings that MPI 3 removed, which need a library of their own.
list(APPEND POSTILLION_MPI_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# Paths, not MPI::MPI_C: that target exists only in projects that enable C and find the same MPI.
add_library(postillion_mpi INTERFACE)
target_include_directories(postillion_mpi SYSTEM INTERFACE ${POSTILLION_MPI_INCLUDE_DIRS})
target_compile_definitions(postillion_mpi INTERFACE ${POSTILLION_MPI_DEFINITIONS})
target_compile_options(postillion_mpi INTERFACE ${POSTILLION_MPI_OPTIONS})
target_link_libraries(postillion_mpi INTERFACE ${POSTILLION_MPI_LIBRARIES})
if(POSTILLION_MPI_LINK_FLAGS)
  list(JOIN POSTILLION_MPI_LINK_FLAGS "\" \"" flags)
  target_link_options(postillion_mpi INTERFACE "SHELL:\"${flags}\"")
endif()
set_target_properties(postillion_mpi PROPERTIES EXPORT_NAME mpi)
