# The library and the command.
#
# cargo compiles the crate to one archive, and CMake links the shared library from that. So it has
# a SONAME, the run path of its MPI, and the packager's linker flags, like any C library.

set(POSTILLION_ARCHIVE "${PROJECT_BINARY_DIR}/rust/libpostillion.a")
set(features "")
if(NOT POSTILLION_MPI)
  set(features --no-default-features)
endif()
postillion_cargo("${POSTILLION_ARCHIVE}" --lib --crate-type staticlib ${features})
if(NOT BUILD_SHARED_LIBS)
  set(unsealed "${POSTILLION_ARCHIVE}")
  set(POSTILLION_ARCHIVE "${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/libpostillion.a")
  file(MAKE_DIRECTORY "${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}")
  add_custom_command(OUTPUT "${POSTILLION_ARCHIVE}" DEPENDS "${unsealed}" cmake/PostillionSeal.cmake
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${unsealed}" "-DOUTPUT=${POSTILLION_ARCHIVE}"
      "-DREADELF=${CMAKE_READELF}" "-DLINKER=${CMAKE_LINKER}" "-DOBJCOPY=${CMAKE_OBJCOPY}"
      "-DAR=${CMAKE_AR}" -P "${PROJECT_SOURCE_DIR}/cmake/PostillionSeal.cmake"
    VERBATIM)
endif()
add_custom_target(postillion_archive DEPENDS "${POSTILLION_ARCHIVE}")

# What Rust's standard library needs.
set(POSTILLION_SYSTEM_LIBRARIES pthread dl rt m)

# It never changes: a program that loads with one release loads with every later one.
set(POSTILLION_SOVERSION 0)

if(BUILD_SHARED_LIBS)
  file(CONFIGURE OUTPUT empty.c CONTENT "typedef int cmake_needs_a_source_file;\n")
  add_library(postillion SHARED "${PROJECT_BINARY_DIR}/empty.c")
  target_link_libraries(postillion PRIVATE
    -Wl,--whole-archive "${POSTILLION_ARCHIVE}" -Wl,--no-whole-archive ${POSTILLION_SYSTEM_LIBRARIES})
  target_link_libraries(postillion PUBLIC postillion_mpi)
  # nodelete: threads may still have the library's thread-local destructors to run after a dlclose.
  target_link_options(postillion PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
    LINKER:--gc-sections,--no-undefined,--as-needed,-Bsymbolic-functions,-z,nodelete
    $<$<CONFIG:Release,MinSizeRel>:$<$<STREQUAL:${cargo_profile},release>:LINKER:--strip-debug>>)
  set_target_properties(postillion PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${POSTILLION_SOVERSION}
    LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/exports.map;${POSTILLION_ARCHIVE}")
else()
  add_library(postillion INTERFACE)
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY "/" OUTPUT_VARIABLE libdir)
  if(NOT IS_ABSOLUTE "${CMAKE_INSTALL_LIBDIR}")
    string(PREPEND libdir "$<INSTALL_PREFIX>")
  endif()
  target_link_libraries(postillion INTERFACE
    "$<BUILD_INTERFACE:${POSTILLION_ARCHIVE}>" "$<INSTALL_INTERFACE:${libdir}/libpostillion.a>"
    postillion_mpi ${POSTILLION_SYSTEM_LIBRARIES})
  add_custom_target(postillion_static ALL)
  add_dependencies(postillion_static postillion_archive)
endif()
add_dependencies(postillion postillion_archive)
target_include_directories(postillion INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
add_library(Postillion::postillion ALIAS postillion)

if(POSTILLION_COMMAND)
  list(TRANSFORM POSTILLION_MPI_RPATH PREPEND "-Wl,-rpath," OUTPUT_VARIABLE rpath)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_EXE_LINKER_FLAGS}")
  list(APPEND flags ${POSTILLION_MPI_LINK_FLAGS} ${rpath})
  list(TRANSFORM flags PREPEND -Clink-arg=)
  postillion_cargo("${PROJECT_BINARY_DIR}/bin/postillion"
    --bin postillion --features cli -- "-Clinker=${cargo_dir}/mpicc" ${flags})
  add_custom_target(postillion_command ALL DEPENDS "${PROJECT_BINARY_DIR}/bin/postillion")
endif()
