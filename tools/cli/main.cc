#include <sys/resource.h>

#include <cstdio>
#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsageOrInput = 2;

std::string Help() {
  std::string usage =
      "Sluice trains graph neural networks on graphs larger than memory.\n\n"
      "Usage: sluice COMMAND [ARGUMENTS]\n\n";
  for (const Command& command : Commands()) {
    usage += fmt::format("  {:<12}{}\n", command.name, command.synopsis.description);
  }
  return usage + "\n`sluice COMMAND --help` lists a command's flags.\n";
}

int ExitCode(const Error& error) {
  const ErrorKind kind = error.kind();
  const bool users = kind == ErrorKind::kUsage || kind == ErrorKind::kInput ||
                     kind == ErrorKind::kDamaged || kind == ErrorKind::kBudget;
  return users ? kBadUsageOrInput : kFailed;
}

int Dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", Help());
    return kBadUsageOrInput;
  }
  const std::string& word = arguments.front();
  if (word == "--help" || word == "-h" || word == "help") {
    fmt::print("{}", Help());
    return 0;
  }
  if (word == "--version") {
    fmt::print("sluice {}\n", Version());
    return 0;
  }
  RunCommand(arguments);
  return 0;
}

int Complain(const std::exception& error, int exit_code) {
  (void)std::fputs(("error: " + Printable(error.what()) + "\n").c_str(), stderr);
  return exit_code;
}

// A typed data set keeps two files open for each column of each segment, which after some appends
// can pass the usual soft limit of 1,024.
void RaiseLimitOnOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int Main(int argc, char** argv) {
  RaiseLimitOnOpenFiles();
  try {
    return Dispatch({argv + 1, argv + argc});
  } catch (const HelpWanted& help) {
    (void)std::fputs(help.what(), stdout);
    return 0;
  } catch (const LeftToRankZero& left) {
    return ExitCode(left.error);
  } catch (const Error& error) {
    return Complain(error, ExitCode(error));
  } catch (const std::exception& error) {
    return Complain(error, kFailed);
  }
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) { return sluice::cli::Main(argc, argv); }
