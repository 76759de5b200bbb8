#pragma once

#include <fmt/format.h>

#include <utility>

#include "sluice/error.h"

namespace sluice {

// Throws an Error with a formatted message.
template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void FailInterrupted() { Fail(ErrorKind::kInterrupted, "interrupted"); }

}  // namespace sluice
