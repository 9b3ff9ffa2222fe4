# cmake -P: makes the archive OUTPUT from cargo's archive INPUT, with only the pst_ symbols global.
# Otherwise Rust's runtime would clash with that of another Rust library in the same program.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Not nm, which may try to read Rust's bitcode with the system's older LLVM.
run("${READELF}" --syms --wide "${INPUT}")
string(REGEX MATCHALL "GLOBAL +DEFAULT[^\n]* [0-9]+ pst_[a-z0-9_]+" roots "${output}")
list(TRANSFORM roots REPLACE ".* " "--undefined=")
if(NOT roots)
  message(FATAL_ERROR "${READELF} shows no pst_ symbol in ${INPUT}")
endif()

cmake_path(REPLACE_FILENAME INPUT postillion.o OUTPUT_VARIABLE object)
run("${LINKER}" -r ${roots} "${INPUT}" -o "${object}")
# The linker would drop a group that another library has too, and leave our local names dangling.
run("${OBJCOPY}" --wildcard --keep-global-symbol=pst_* --remove-section=.group
  --remove-section=.llvmbc --remove-section=.llvmcmd "${object}")
file(REMOVE "${OUTPUT}")
run("${AR}" crs "${OUTPUT}" "${object}")
