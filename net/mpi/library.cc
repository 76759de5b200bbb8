#include "net/mpi/library.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "storage/base/fail.h"

#ifdef OPEN_MPI
#define SLUICE_MPI_NAME "Open MPI"
#else
#define SLUICE_MPI_NAME "MPICH"
#endif

namespace sluice {
namespace {

// Open MPI 5's mpirun tells its ranks where its libraries are. Any other MPI must be on the
// loader's path.
void Load() {
  const char* const launchers = secure_getenv("OMPI_LIBDIR_LOC");
  for (const std::filesystem::path folder : {launchers == nullptr ? "" : launchers, ""}) {
    if (dlopen((folder / SLUICE_MPI_LIBRARY).c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  }
  Fail(ErrorKind::kSystem,
       "cannot load MPI: {}; install " SLUICE_MPI_NAME ", and put its libraries on LD_LIBRARY_PATH",
       dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
}

}  // namespace

void* MpiSymbol(const char* name) {
  if (dlsym(RTLD_DEFAULT, "MPI_Init") == nullptr) Load();
  void* const found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) {
    Fail(ErrorKind::kSystem,
         "this MPI has no {}; use " SLUICE_MPI_NAME ", which Sluice was built for", name);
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
