find_package(nanobind CONFIG REQUIRED HINTS ${Python_SITEARCH}/nanobind/cmake)

# The build folder gets a package that can be imported where it is.
set(package ${PROJECT_BINARY_DIR}/python/sluice)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sluice sluice/*.*)
foreach(source ${sources})
  configure_file(sluice/${source} ${package}/${source} COPYONLY)
endforeach()
file(CONFIGURE OUTPUT ${package}/_built.py
  CONTENT "SLUICE = \"${PROJECT_VERSION}\"\nTORCH = \"${Torch_VERSION}\"\n")

nanobind_add_module(sluice_python NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN sluice loaders.cc module.cc)
set_target_properties(sluice_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
target_link_libraries(sluice_python PRIVATE sluice_commands)

# `cmake --install --component python --prefix SITE_PACKAGES/sluice` installs the package alone.
set(component COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  # pyproject.toml says which PyTorch the wheel needs.
  if(NOT Torch_VERSION MATCHES "^2\\.10\\.")
    message(FATAL_ERROR "The wheel is for PyTorch 2.10, and this is ${Torch_VERSION}")
  endif()
  set(component)
  install(FILES sluice_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
install(TARGETS sluice_python DESTINATION . ${component})
install(DIRECTORY sluice/ DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(FILES ${package}/_built.py DESTINATION . ${component})
