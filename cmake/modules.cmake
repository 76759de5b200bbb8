# What the shared libraries and programs that users get have in common. See storage/base/module.h.

# The digest by which the library and its modules know that they belong together.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.h storage/*.h net/*.h engine/*.h)
set(digest_source ${PROJECT_BINARY_DIR}/build_digest.cc)
add_custom_command(OUTPUT ${digest_source} DEPENDS ${headers} cmake/digest.cmake
  COMMAND ${CMAKE_COMMAND} -DOUT=${digest_source} -P cmake/digest.cmake -- ${headers}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Taking the digest of the headers")
add_library(sluice_digest OBJECT ${digest_source})
target_link_libraries(sluice_digest PRIVATE sluice_settings)

add_library(sluice_older_runtime OBJECT cmake/older_runtime.cc)

# Makes `target` run on GCC 12's C++ library, and export only what cmake/EXPORTS.map lists.
function(sluice_shared_library target exports)
  set(map ${PROJECT_SOURCE_DIR}/cmake/${exports}.map)
  target_link_libraries(${target} PRIVATE sluice_older_runtime)
  target_link_options(${target} PRIVATE LINKER:--version-script=${map},-Bsymbolic-functions,--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
endfunction()

# Links the object library sluice_NAME and the source `entry` into lib/libsluice_NAME.so. Any more
# arguments are libraries whose folders an installed copy searches. CMake would leave out those in .deps.
function(sluice_add_module name entry)
  set(module sluice_${name}_module)
  add_library(${module} MODULE ${entry})
  list(TRANSFORM ARGN REPLACE "/[^/]*$" "")
  set_target_properties(${module} PROPERTIES OUTPUT_NAME sluice_${name} INSTALL_RPATH "$ORIGIN;${ARGN}")
  target_link_libraries(${module} PRIVATE sluice_${name} sluice_digest sluice)
  target_link_options(${module} PRIVATE LINKER:--no-undefined)
  sluice_shared_library(${module} module)
endfunction()
