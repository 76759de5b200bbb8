// How an option's value is read from a flag's text, and kept as JSON. Each function knows numbers,
// named enums, strings, paths, and optionals and vectors of those.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/format/sealed_json.h"

namespace sluice {

template <typename T>
concept OptionalType = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept VectorType = std::same_as<T, std::vector<typename T::value_type>>;

// Throws as Flag::set does. `why` ends a sentence, as "is not a number" does.
[[noreturn]] void RejectText(std::string_view why);

// The pieces of `text` between its commas. An empty text has none.
std::vector<std::string> SplitAtCommas(std::string_view text);

// The names of an enum's values, as in "fp32|bf16".
template <typename Names>
std::string JoinChoices(const Names& names) {
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : "|").append(name);
  return text;
}

// Rejects `text` unless it is one of `choices`, which JoinChoices has made.
void RequireChoice(std::string_view text, std::string_view choices);

// The Flag::type of an option of type T.
template <typename T>
std::string PlaceholderOf() {
  if constexpr (OptionalType<T>) return PlaceholderOf<typename T::value_type>();
  if constexpr (NamedEnum<T>) return JoinChoices(NamesOf(T{}));
  if (std::is_arithmetic_v<T>) return std::is_integral_v<T> ? "N" : "X";
  if (VectorType<T>) return "LIST";
  return std::same_as<T, Path> ? "PATH" : "TEXT";
}

template <typename T>
T FromText(std::string_view text) {
  T value{};
  if constexpr (OptionalType<T>) {
    value = FromText<typename T::value_type>(text);
  } else if constexpr (VectorType<T>) {
    for (const std::string& item : SplitAtCommas(text))
      value.push_back(FromText<typename T::value_type>(item));
  } else if constexpr (NamedEnum<T>) {
    RequireChoice(text, PlaceholderOf<T>());
    value = FromName<T>(text).value_or(value);
  } else if constexpr (std::same_as<T, bool>) {
    RequireChoice(text, "true|false");
    value = text == "true";
  } else if constexpr (std::is_arithmetic_v<T>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc::result_out_of_range) RejectText("is out of range");
    if (error != std::errc() || end != text.data() + text.size())
      RejectText(std::is_unsigned_v<T> ? "is not a whole number, 0 or more" : "is not a number");
  } else {
    if (std::same_as<T, Path> && text.empty()) RejectText("is not a path");
    value = text;
  }
  return value;
}

// An option's value as JSON. An unset optional is null. Any other type needs nlohmann's to_json and
// from_json.
template <typename T>
Json JsonOf(const T& value) {
  if constexpr (OptionalType<T>) {
    return value ? JsonOf(*value) : Json();
  } else if constexpr (NamedEnum<T>) {
    return Name(value);
  } else if constexpr (std::same_as<T, Path>) {
    return value.string();
  } else {
    return value;
  }
}

// The value that JsonOf saved as `json`, which is from the file `path`.
template <typename T>
T FromJson(const Path& path, const Json& json) {
  if constexpr (OptionalType<T>) {
    return json.is_null() ? T() : FromJson<typename T::value_type>(path, json);
  } else if constexpr (NamedEnum<T>) {
    return ParseName<T>(path, json);
  } else if constexpr (std::same_as<T, Path>) {
    return json.get<std::string>();
  } else {
    return json.get<T>();
  }
}

}  // namespace sluice
