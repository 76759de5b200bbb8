#include "storage/base/module.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

namespace sluice {
namespace {

// The folder of the library that holds this code. It is found at the start, since the loader may
// have been given a relative path, and the program may change its working folder.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): only running out of memory would throw.
const std::filesystem::path kLibraryFolder = []() noexcept {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&BuildDigest), &library);
  std::error_code unknown;
  return std::filesystem::absolute(library.dli_fname, unknown).parent_path();
}();

std::filesystem::path FileOfModule(std::string_view name) {
  return kLibraryFolder / fmt::format("libsluice_{}.so", name);
}

}  // namespace

bool IsModuleInstalled(std::string_view name) {
  std::error_code unknown;
  return std::filesystem::exists(FileOfModule(name), unknown);
}

LoadedModule LoadModule(std::string_view name) {
  if (!IsModuleInstalled(name)) return {.why_not = "is not installed"};
  void* const module = dlopen(FileOfModule(name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = module == nullptr ? nullptr : dlsym(module, "SluiceModuleFor");
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one for each thread.
    return {.why_not = fmt::format("cannot be loaded ({})", dlerror())};
  }
  const std::string digest(BuildDigest());
  const void* const functions =
      reinterpret_cast<const void* (*)(const char*)>(entry)(digest.c_str());
  if (functions == nullptr) return {.why_not = "is from another version of Sluice"};
  return {functions};
}

}  // namespace sluice
