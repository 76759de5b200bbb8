# The build folder gets a package that can be imported where it is.
set(package ${PROJECT_BINARY_DIR}/python/sluice)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sluice sluice/*.*)
foreach(source ${sources})
  configure_file(sluice/${source} ${package}/${source} COPYONLY)
endforeach()

Python_add_library(sluice_python MODULE USE_SABI 3.11 WITH_SOABI
  definitions.cc jobs.cc lent_inputs.cc loaders.cc module.cc objects.cc predictor.cc)
set_target_properties(sluice_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
target_compile_options(sluice_python PRIVATE -O1)
target_link_libraries(sluice_python PRIVATE sluice_commands)
sluice_shared_library(sluice_python module)
sluice_unity(sluice_python)

# This component goes in SITE_PACKAGES/sluice, and so does `runtime`.
install(TARGETS sluice_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY sluice/ DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)
