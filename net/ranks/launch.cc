#include "net/ranks/launch.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "sluice/runtime.h"

namespace sluice {
namespace {

std::string_view TextOfVariable(const char* name) {
  const char* const found = secure_getenv(name);
  return found == nullptr ? "" : found;
}

int Variable(const char* name) {
  const std::string_view text = TextOfVariable(name);
  int value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

// Knows Open MPI, MPICH's family, and a step of Slurm's. The first that is set counts, since mpirun
// may itself run within a step.
Launch LaunchOfThisProcess() {
  constexpr std::array kVariables = {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                     std::pair{"PMI_RANK", "PMI_SIZE"},
                                     std::pair{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  for (const auto& [rank, ranks] : kVariables) {
    if (Variable(ranks) > 0) return {Variable(rank), Variable(ranks)};
  }
  return {};
}

int LaunchedOnThisHost() {
  if (LaunchOfThisProcess().ranks == 1) return 1;
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}) {
    if (Variable(name) > 0) return Variable(name);
  }
  // Slurm lists the tasks of this node.
  return static_cast<int>(std::ranges::count(TextOfVariable("SLURM_GTIDS"), ',')) + 1;
}

}  // namespace sluice
