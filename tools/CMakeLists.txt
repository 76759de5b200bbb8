find_package(CLI11 CONFIG REQUIRED)
find_package(mimalloc CONFIG REQUIRED)

# The commands, which the Python package runs too.
add_library(sluice_commands STATIC
  cli/chart.cc
  cli/cluster_commands.cc
  cli/commands.cc
  cli/completion_command.cc
  cli/embed_command.cc
  cli/evaluate_command.cc
  cli/flags.cc
  cli/import_command.cc
  cli/inspect_commands.cc
  cli/invocation.cc
  cli/model_page.cc
  cli/partition_command.cc
  cli/predict_command.cc
  cli/report_command.cc
  cli/result.cc
  cli/scores.cc
  cli/signals.cc
  cli/terminal.cc
  cli/train_command.cc
)
# Nothing here is hot, and CLI11 and JSON compile in half the time.
target_compile_options(sluice_commands PRIVATE -O1)
target_link_libraries(sluice_commands
  PUBLIC sluice sluice_settings fmt::fmt nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)

sluice_unity(sluice_commands)

add_executable(sluice_cli cli/main.cc)
set_target_properties(sluice_cli PROPERTIES OUTPUT_NAME sluice)
# mimalloc comes first, so that it replaces malloc for every library in this process.
target_link_libraries(sluice_cli PRIVATE mimalloc sluice_commands sluice_older_runtime)
if(SLUICE_PARQUET)
  add_dependencies(sluice_cli sluice_parquet_module)
endif()

if(SLUICE_PYTHON)
  add_subdirectory(python)
endif()
if(SLUICE_BUILD_TESTS)
  add_subdirectory(examples)
endif()
