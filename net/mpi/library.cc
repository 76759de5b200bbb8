#include "net/mpi/library.h"

#include <dlfcn.h>

#include <array>
#include <filesystem>

#include "storage/base/fail.h"

namespace sluice {
namespace {

// Loads MPI, by name first, so that a copy of the program finds it wherever its other libraries
// are.
void Load() {
  const std::filesystem::path built_with = SLUICE_MPI_LIBRARY;
  for (const std::filesystem::path& library : {built_with.filename(), built_with}) {
    if (dlopen(library.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  }
  Fail(ErrorKind::kSystem, "cannot load MPI: {}",
       dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
}

}  // namespace

void* MpiSymbol(const char* name) {
  if (dlsym(RTLD_DEFAULT, "MPI_Init") == nullptr) Load();
  void* const found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) {
    Fail(ErrorKind::kSystem, "this MPI has no {}; use the one that Sluice was built with, {}", name,
         SLUICE_MPI_LIBRARY);
  }
  return found;
}

void CheckMpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  SLUICE_MPI(Error_string)(status, text.data(), &length);
  Fail(ErrorKind::kNetwork, "MPI failed: {}", std::string_view(text.data(), length));
}

}  // namespace sluice
