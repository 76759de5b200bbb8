# `cmake --install` gives the command, the library, its headers, and find_package(Sluice).
include(CMakePackageConfigHelpers)

# The libraries that Sluice was linked with are found where they were, or beside it.
set_target_properties(sluice PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../../torch/lib")
set_target_properties(sluice_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS sluice EXPORT Sluice INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS sluice_cli)
install(DIRECTORY include/sluice TYPE INCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sluice)
install(EXPORT Sluice NAMESPACE Sluice:: FILE SluiceConfig.cmake DESTINATION ${config_folder})
write_basic_package_version_file(SluiceConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SluiceConfigVersion.cmake DESTINATION ${config_folder})
