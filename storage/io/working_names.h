// The names that Sluice uses while it writes. No finished output has one.
#pragma once

#include <string_view>

namespace sluice {

// Ends the name of a file or a folder that is still being written.
inline constexpr std::string_view kPartialSuffix = ".sluice-partial";
// Ends the name of a folder whose successor is taking its place.
inline constexpr std::string_view kReplacedSuffix = ".sluice-replaced";
// Ends the name of the folder that an import resumes from.
inline constexpr std::string_view kWorkSuffix = ".sluice-work";
// The empty file, in a folder, that FileSystem::TryLock locks.
inline constexpr const char* kLockName = ".sluice-lock";

constexpr bool IsWorkingName(std::string_view name) {
  return name.ends_with(kPartialSuffix) || name.ends_with(kReplacedSuffix) ||
         name.ends_with(kWorkSuffix) || name == kLockName;
}

}  // namespace sluice
