// The parts of Sluice that load on demand, so that a process pays for Arrow or CUDA only if it uses
// them. A module is a shared library beside libsluice, and calls that library's internal functions,
// so the two must come from the same sources.
#pragma once

#include <string>
#include <string_view>

namespace sluice {

// A digest of all of Sluice's headers. The library and each module have a copy of their own.
__attribute__((visibility("hidden"))) std::string_view BuildDigest();

struct LoadedModule {
  const void* functions = nullptr;  // What the module gave SLUICE_MODULE, or null.
  std::string why_not;              // Ends a sentence about the module: "is not installed".
};

bool IsModuleInstalled(std::string_view name);
// Loads libsluice_NAME.so, which then stays loaded.
LoadedModule LoadModule(std::string_view name);

}  // namespace sluice

// Defines a module's one exported function, which gives a struct of the module's own functions.
#define SLUICE_MODULE(functions)                                       \
  extern "C" const void* SluiceModuleFor(const char* digest) {         \
    return digest == ::sluice::BuildDigest() ? &(functions) : nullptr; \
  }
