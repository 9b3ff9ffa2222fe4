# postillion_probe_mpi(MARK HEADER_DIR COMPILER FLAG...)
#
# Asks a compiler which mpi.h it sees. Sets MARK to what PST_MPI_MARK expands to and HEADER_DIR to
# where that mpi.h is, or both to "" if it sees none.
function(postillion_probe_mpi mark header_dir)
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
