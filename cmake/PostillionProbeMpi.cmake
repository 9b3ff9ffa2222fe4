# Asks compilers which MPI they see. The build and the installed package both use this.

# Sets `result` to the compiler of a language as CMake runs it, with the user's flags.
function(postillion_compiler result language)
  set(prefix CMAKE_${language})
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(command UNIX_COMMAND
    "${${prefix}_COMPILER_ARG1} ${${prefix}_FLAGS} ${${prefix}_FLAGS_${type}}")
  list(INSERT command 0 "${${prefix}_COMPILER}")
  set(${prefix}_COMPILER_SYSROOT "${CMAKE_SYSROOT}")
  foreach(kind TARGET EXTERNAL_TOOLCHAIN SYSROOT)
    if(${prefix}_COMPILER_${kind} AND ${prefix}_COMPILE_OPTIONS_${kind})
      list(APPEND command ${${prefix}_COMPILE_OPTIONS_${kind}}${${prefix}_COMPILER_${kind}})
    endif()
  endforeach()
  set(${result} "${command}" PARENT_SCOPE)
endfunction()

# Sets `result` to the compiler flags of the MPI that FindMPI found for a language.
function(postillion_found_mpi_flags result language)
  list(TRANSFORM MPI_${language}_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE directories)
  list(TRANSFORM MPI_${language}_COMPILE_DEFINITIONS PREPEND -D OUTPUT_VARIABLE definitions)
  set(${result} ${directories} ${definitions} PARENT_SCOPE)
endfunction()

# postillion_probe_mpi(MARK HEADER_DIR COMPILER FLAG...)
#
# Sets MARK to what PST_MPI_MARK expands to and HEADER_DIR to where the compiler's mpi.h is, or both
# to "" if it sees none.
function(postillion_probe_mpi mark header_dir)
  list(FILTER ARGN EXCLUDE REGEX "^-std=|^-Werror")
  execute_process(COMMAND ${ARGN} -E -x c -include postillion/mpi_abi.h /dev/null
    OUTPUT_VARIABLE text RESULT_VARIABLE failed ERROR_QUIET)
  set(${mark} "" PARENT_SCOPE)
  set(${header_dir} "" PARENT_SCOPE)
  if(NOT failed AND text MATCHES "\"([^\"\n]*/mpi\\.h)\"")
    get_filename_component(header "${CMAKE_MATCH_1}" REALPATH)
    get_filename_component(directory "${header}" DIRECTORY)
    string(REGEX MATCH "pst_library_built_for_[a-z_]+" found "${text}")
    set(${mark} "${found}" PARENT_SCOPE)
    set(${header_dir} "${directory}" PARENT_SCOPE)
  endif()
endfunction()

# Records Postillion's own MPI for postillion_compare_mpi. Of the project's `languages`, one must
# agree with it.
function(postillion_set_own_mpi mark header_dir mpicc mpicxx include_dir languages)
  foreach(name mark header_dir mpicc mpicxx include_dir languages)
    set_property(GLOBAL PROPERTY postillion_${name} "${${name}}")
  endforeach()
endfunction()

# Sets `result` to a complaint if the project has chosen an MPI with another ABI, or else to "".
function(postillion_compare_mpi result)
  foreach(name mark header_dir mpicc mpicxx include_dir languages)
    get_property(own_${name} GLOBAL PROPERTY postillion_${name})
  endforeach()

  set(agreed FALSE)
  set(foreign FALSE)
  set(other "")
  foreach(language IN LISTS own_languages)
    if(MPI_${language}_FOUND)
      postillion_compiler(command ${language})
      postillion_found_mpi_flags(flags ${language})
      list(APPEND command ${flags})
    elseif(MPI_${language}_COMPILER)
      set(command "${MPI_${language}_COMPILER}")
    else()
      continue()
    endif()
    postillion_probe_mpi(mark directory ${command} "-I${own_include_dir}")
    if(mark STREQUAL own_mark)
      set(agreed TRUE)
    elseif(mark)
      set(foreign TRUE)
    endif()
    if(mark AND NOT (mark STREQUAL own_mark AND directory STREQUAL own_header_dir))
      set(other "${MPI_${language}_COMPILER}")
    endif()
  endforeach()

  string(CONCAT advice "Postillion was built with the MPI of ${own_mpicc}, but this project "
    "uses a different MPI, that of ${other}. Configure it in a new directory with "
    "-DMPI_C_COMPILER=${own_mpicc} -DMPI_CXX_COMPILER=${own_mpicxx}, or build "
    "Postillion with this project's MPI.")
  set(${result} "" PARENT_SCOPE)
  if(foreign AND NOT agreed)
    set(${result} "${advice}" PARENT_SCOPE)
  elseif(other AND ARGN STREQUAL "WARN")
    # It has the same ABI, or serves a language that may never meet Postillion.
    message(WARNING "${advice}")
  endif()
endfunction()

function(postillion_require_same_mpi)
  postillion_compare_mpi(complaint WARN)
  if(complaint)
    message(FATAL_ERROR "${complaint}")
  endif()
endfunction()
