file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc */*.cc nn/convs/*.cc)
list(REMOVE_ITEM sources version.cc)
add_library(sluice_engine STATIC ${sources})
target_include_directories(sluice_engine PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sluice_engine SYSTEM PRIVATE ${SLUICE_METIS_INCLUDE})
target_link_libraries(sluice_engine PRIVATE sluice_net hwy::hwy ${SLUICE_METIS} ${CMAKE_DL_LIBS})
target_precompile_headers(sluice_engine REUSE_FROM sluice_precompiled)
set_source_files_properties(device/cuda_on_demand.cc PROPERTIES
  COMPILE_DEFINITIONS SLUICE_VERSION="${PROJECT_VERSION}")

list(FILTER sources INCLUDE REGEX ^kernels/)
set_source_files_properties(${sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(SLUICE_NATIVE)
  set_source_files_properties(${sources} PROPERTIES COMPILE_FLAGS "-march=native -DHWY_COMPILE_ONLY_STATIC")
endif()
# Loops that choose between two floats are vectorised only if no comparison may trap; and those
# that take roots, only if they need not set errno.
set_source_files_properties(kernels/run_kernel.cc PROPERTIES COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno")
# Threads update a table's rows with no locks, on purpose, as in word2vec.
if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  set_source_files_properties(kernels/skip_gram.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

if(SLUICE_CUDA)
  add_subdirectory(device/cuda)
endif()

# Highway includes each kernel again for each vector unit. METIS and CUDA define many names.
sluice_unity(sluice_engine ^kernels/ bisect cuda)

# What hosts link. It is shared, so that they need to find none of the libraries that it uses.
add_library(sluice SHARED version.cc)
add_library(Sluice::sluice ALIAS sluice)
set_target_properties(sluice PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_include_directories(sluice PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sluice PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sluice_engine>)
# The loader finds what it needs by its own path; a host's linker need not.
target_link_options(sluice INTERFACE LINKER:--allow-shlib-undefined)
target_link_options(sluice PRIVATE LINKER:--no-undefined)
sluice_shared_library(sluice exports)
