// The spellings of enums, which flags, stored files and messages share. Beside each enum, NamesOf
// lists a name for each of its values, in their order.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

namespace sluice {

template <typename T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) { NamesOf(value); };

template <NamedEnum Enum>
constexpr std::string_view Name(Enum value) {
  return NamesOf(value).at(static_cast<size_t>(value));
}

// The value whose Name is `name`, if there is one.
template <NamedEnum Enum>
constexpr std::optional<Enum> FromName(std::string_view name) {
  const auto names = NamesOf(Enum{});
  for (size_t i = 0; i < names.size(); ++i)
    if (names[i] == name) return static_cast<Enum>(i);
  return std::nullopt;
}

}  // namespace sluice
