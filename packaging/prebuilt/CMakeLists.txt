# Lets pip make a wheel of the build in BUILD, so that users get the very files that were tested.
cmake_minimum_required(VERSION 3.28)
project(SluicePrebuilt LANGUAGES NONE)

add_custom_target(sluice_package)
install(SCRIPT ${BUILD}/cmake_install.cmake ALL_COMPONENTS)
install(DIRECTORY ${LICENSES}/ DESTINATION licenses COMPONENT runtime)
