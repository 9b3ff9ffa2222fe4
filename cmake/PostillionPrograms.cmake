# The examples, tests and benchmarks. Each is found by its place in the tree, and lands in bin/.
#
#   examples/NAME/*.{c,cpp}     the program NAME
#   c_tests/AREA/NAME.{c,cpp}   the program AREA_NAME
#   benches/NAME.{c,cpp}        the program bench_NAME

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
find_package(Threads REQUIRED)
find_package(OpenMP)
if(NOT OpenMP_FOUND)
  message(WARNING "The examples, tests and benchmarks need OpenMP, so they will not be built")
  return()
endif()

configure_file(cmake/launch.in launch @ONLY)

function(postillion_program name)
  add_executable(${name} ${ARGN})
  set(language C)
  if(ARGN MATCHES "\\.cpp(;|$)")
    set(language CXX)
  endif()
  # First, so that its MPI calls are found before the MPI's own.
  if(name MATCHES "^(bench_)?compat")
    target_link_libraries(${name} PRIVATE Postillion::compat)
  endif()
  target_link_libraries(${name} PRIVATE
    Postillion::postillion Threads::Threads OpenMP::OpenMP_${language} m ${CMAKE_DL_LIBS})
  # Results are compared bit for bit, so no expression may be fused in one place and not another.
  target_compile_options(${name} PRIVATE -ffp-contract=off)
endfunction()

if(POSTILLION_EXAMPLES OR POSTILLION_TESTS)
  file(GLOB examples CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/examples" examples/*)
  if(NOT POSTILLION_MPI)
    set(examples stencil)
  endif()
  foreach(name IN LISTS examples)
    file(GLOB sources CONFIGURE_DEPENDS examples/${name}/*.c examples/${name}/*.cpp)
    if(sources)
      postillion_program(${name} ${sources})
    endif()
  endforeach()
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  c_tests/*/*.c c_tests/*/*.cpp benches/*.c benches/*.cpp)
list(FILTER sources EXCLUDE REGEX "^c_tests/support/")
if(NOT TARGET Postillion::compat)
  list(FILTER sources EXCLUDE REGEX "/compat")
endif()
foreach(source IN LISTS sources)
  if(POSTILLION_TESTS AND source MATCHES "^c_tests/(.*)/(.*)\\.")
    set(name ${CMAKE_MATCH_1}_${CMAKE_MATCH_2})
    postillion_program(${name} ${source})
    target_include_directories(${name} PRIVATE c_tests/support)
    target_compile_options(${name} PRIVATE -UNDEBUG -g $<$<STREQUAL:${cargo_profile},quick>:-O1>)
    if(POSTILLION_MPI_MARK MATCHES "standard_abi$")
      target_compile_options(${name} PRIVATE "SHELL:-include \"${PROJECT_SOURCE_DIR}/bindings/standard_abi.h\"")
    endif()
  elseif(POSTILLION_BENCHES AND source MATCHES "^benches/(.*)\\.")
    postillion_program(bench_${CMAKE_MATCH_1} ${source})
  endif()
endforeach()

if(POSTILLION_TESTS)
  enable_testing()
  configure_file(cmake/tests.cmake.in tests.cmake @ONLY)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/tests.cmake")
endif()
