# MPI 4's and Finepoints' partitioned calls, over Postillion and MPI's profiling interface.
add_library(postillion_compat
  src/communicators.c src/completion.c src/errors.c src/finepoints.c src/next.c src/partitioned.c
  src/requests.c src/sessions.c src/worlds.c)
add_library(Postillion::compat ALIAS postillion_compat)
set_target_properties(postillion_compat PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_link_libraries(postillion_compat PUBLIC postillion PRIVATE ${CMAKE_DL_LIBS})

if(POSTILLION_MPI_LIBRARIES MATCHES "/libmpi[^/;]*\\.a(;|$)")
  set(is_static ON)
endif()
option(POSTILLION_COMPAT_STATIC_MPI "Programs link MPI statically, so compat leaves PMPI_ alone" ${is_static})
if(POSTILLION_COMPAT_STATIC_MPI)
  target_compile_definitions(postillion_compat PRIVATE COMPAT_STATIC_MPI)
endif()

# A plain -I is searched before MPI's system directory, whichever target a consumer names first, so
# that <mpi.h> is the one that adds the declarations.
cmake_path(APPEND installed_headers "$<INSTALL_PREFIX>" "${CMAKE_INSTALL_INCLUDEDIR}"
  postillion/compat)
target_compile_options(postillion_compat PUBLIC
  "$<BUILD_INTERFACE:-I${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:-I${installed_headers}>")

# Likewise it goes first on the link line, so that its MPI_Init is found before MPI's own.
if(BUILD_SHARED_LIBS)
  set(keep --no-as-needed)
else()
  set(keep --whole-archive)
endif()
target_link_options(postillion_compat INTERFACE
  "LINKER:--push-state,${keep},$<TARGET_LINKER_FILE:Postillion::compat>,--pop-state")
