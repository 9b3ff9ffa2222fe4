# postillion_probe_mpi(MARK HEADER_DIR LANGUAGE INCLUDE_DIR...)
#
# Asks a language's compiler which mpi.h it sees with these directories. Sets MARK to what
# PST_MPI_MARK expands to and HEADER_DIR to where that mpi.h is, or both to "" if it sees none.
function(postillion_probe_mpi mark header_dir language)
  string(REPLACE "CXX" "c++" dialect "${language}")
  string(TOLOWER "${dialect}" dialect)
  list(TRANSFORM ARGN PREPEND -I OUTPUT_VARIABLE flags)
  execute_process(
    COMMAND "${CMAKE_${language}_COMPILER}" ${flags} -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
      -E -x ${dialect} -include postillion/mpi_abi.h /dev/null
    OUTPUT_VARIABLE text RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(text "")
  endif()
  string(REGEX MATCH "pst_library_built_for_[a-z_]+" found "${text}")
  set(${mark} "${found}" PARENT_SCOPE)
  string(REGEX MATCH "\"([^\"\n]*)/mpi\\.h\"" found "${text}")
  set(${header_dir} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()
