find_package(CLI11 CONFIG REQUIRED)
find_package(mimalloc CONFIG REQUIRED)

add_executable(sluice_cli
  cli/cluster_commands.cc
  cli/embed_command.cc
  cli/flags.cc
  cli/import_command.cc
  cli/import_flags.cc
  cli/inspect_commands.cc
  cli/invocation.cc
  cli/main.cc
  cli/partition_command.cc
  cli/predict_command.cc
  cli/result.cc
  cli/run_flags.cc
  cli/signals.cc
  cli/terminal.cc
  cli/train_command.cc
)
set_target_properties(sluice_cli PROPERTIES OUTPUT_NAME sluice)
# Nothing here is hot, and CLI11 and JSON compile in half the time.
target_compile_options(sluice_cli PRIVATE -O1)
# mimalloc comes first, so that it replaces malloc for every library in this process.
target_link_libraries(sluice_cli PRIVATE
  mimalloc sluice sluice_settings CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_executable(sluice_embed_example examples/embed.cc)
target_link_libraries(sluice_embed_example PRIVATE Sluice::sluice sluice_settings)
