// For libFuzzer. SLUICE_FUZZ names the target, and the last argument is the folder of its corpus.
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "tests/fuzz/targets.h"
#include "tests/support/sandbox.h"

namespace {

const sluice::test::FuzzTarget& Target() {
  const char* const name = secure_getenv("SLUICE_FUZZ");
  static const sluice::test::FuzzTarget target =
      sluice::test::TargetNamed(name == nullptr ? "" : name);
  return target;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  // A few bytes can describe a huge graph. Writing it then fails, as on a full disk.
  const rlimit most{sluice::MiB(2), sluice::MiB(2)};
  setrlimit(RLIMIT_FSIZE, &most);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  const sluice::Path corpus = (*argv)[*argc - 1];
  for (size_t i = 0; std::filesystem::is_directory(corpus) && i < Target().seeds.size(); ++i)
    sluice::test::WriteBytes(corpus / ("seed-" + std::to_string(i)), Target().seeds[i]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  Target().Try({data, size});
  return 0;
}
