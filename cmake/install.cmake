# The components are `runtime` (the command, the library and its Parquet module), `development` (the
# headers and find_package(Sluice)), `cuda` and `python`. What `cmake --install` writes finds the other
# libraries where they were at the build. packaging/bundle.py makes copies that bring their own.
include(CMakePackageConfigHelpers)

set_target_properties(sluice PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(sluice_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS sluice EXPORT Sluice INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS sluice_cli COMPONENT runtime)
install(DIRECTORY include/sluice TYPE INCLUDE COMPONENT development)
if(SLUICE_PARQUET)
  install(TARGETS sluice_parquet_module DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
if(SLUICE_CUDA)
  install(TARGETS sluice_cuda_module DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cuda)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sluice)
install(EXPORT Sluice NAMESPACE Sluice:: FILE SluiceConfig.cmake DESTINATION ${config_folder}
  COMPONENT development)
write_basic_package_version_file(SluiceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SluiceConfigVersion.cmake DESTINATION ${config_folder}
  COMPONENT development)

add_custom_target(sluice_package)
foreach(target sluice_cli sluice_parquet_module sluice_cuda_module sluice_python)
  if(TARGET ${target})
    add_dependencies(sluice_package ${target})
  endif()
endforeach()
