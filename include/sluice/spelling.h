// For a program that takes names from its user, as the command does.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sluice {

// The one of `names` that `given` is a slip of the keyboard away from, if there is one.
std::optional<std::string> NearestName(std::string_view given, std::span<const std::string> names);

}  // namespace sluice
