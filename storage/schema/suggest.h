// Advice for a name that is not among those allowed.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sluice {

// `did you mean "file"?` if one of `names` is a slip away from `given`, and otherwise a list of
// them: `the <what> are "a", "b"`.
std::string Suggest(std::string_view given, std::span<const std::string> names,
                    std::string_view what);

}  // namespace sluice
