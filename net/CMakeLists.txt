option(SLUICE_MPI "Train on several ranks, with MPI" ON)
option(SLUICE_THRIFT "Build the servers and their clients, with Thrift and OpenSSL" ON)

add_library(sluice_net STATIC
  ranks/channel.cc
  ranks/launch.cc
  ranks/shared_memory.cc
  rpc/address.cc
)
target_include_directories(sluice_net SYSTEM PRIVATE ${SLUICE_BOOST_INCLUDE})
target_link_libraries(sluice_net PUBLIC sluice_storage)
target_precompile_headers(sluice_net REUSE_FROM sluice_precompiled)

if(SLUICE_MPI)
  # CMake's own module runs the compiler wrapper, which in a conda prefix needs that activated.
  pkg_search_module(mpi REQUIRED ompi-c mpich mpi-c)
  list(GET mpi_LINK_LIBRARIES 0 mpi_library)
  # The link names the release's own file, and the part up to its first number any that will do.
  file(REAL_PATH ${mpi_library} mpi_library)
  cmake_path(GET mpi_library FILENAME mpi_library)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" mpi_library ${mpi_library})
  target_sources(sluice_net PRIVATE mpi/library.cc mpi/mpi_ranks.cc mpi/watch.cc)
  target_include_directories(sluice_net SYSTEM PRIVATE ${mpi_INCLUDE_DIRS})
  target_compile_definitions(sluice_net PRIVATE
    OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX SLUICE_MPI_LIBRARY="${mpi_library}")
  target_link_libraries(sluice_net PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(sluice_net PRIVATE mpi/no_mpi.cc)
endif()

if(SLUICE_THRIFT)
  pkg_check_modules(thrift REQUIRED IMPORTED_TARGET thrift)
  find_program(SLUICE_THRIFT_COMPILER thrift REQUIRED)
  find_package(OpenSSL 3 REQUIRED)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  set(generated_sources ${generated}/Sluice.cpp ${generated}/sluice_types.cpp)
  add_custom_command(
    OUTPUT ${generated_sources} ${generated}/Sluice.h ${generated}/sluice_types.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND ${SLUICE_THRIFT_COMPILER} --gen cpp:no_skeleton,no_default_operators -out ${generated}
            ${CMAKE_CURRENT_SOURCE_DIR}/thrift/sluice.thrift
    DEPENDS thrift/sluice.thrift)
  set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS "-w;-O1"
    SKIP_PRECOMPILE_HEADERS ON)
  target_sources(sluice_net PRIVATE
    thrift/client.cc
    thrift/link.cc
    thrift/messages.cc
    thrift/server.cc
    thrift/socket.cc
    thrift/tls.cc
    ${generated_sources})
  target_include_directories(sluice_net SYSTEM PRIVATE ${generated})
  target_link_libraries(sluice_net PRIVATE PkgConfig::thrift OpenSSL::SSL)
else()
  target_sources(sluice_net PRIVATE thrift/no_thrift.cc)
endif()

sluice_unity(sluice_net "/generated/")
