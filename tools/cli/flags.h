// The flags of one command. Only flags.cc includes CLI11, which is slow to compile.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sluice/error.h"
#include "sluice/train.h"

namespace sluice::cli {

using Path = std::filesystem::path;

// Thrown by Flags::Parse, with the text.
struct HelpWanted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The parsers throw kUsage with the end of a sentence that starts with the flag and its value.
uint64_t ParseBytes(std::string_view text);
std::vector<int> ParseFanout(std::string_view text);
std::string FormatFanout(const std::vector<int>& fanout);
std::vector<DeviceId> ParseDevices(std::string_view text);
ClassWeights ParseClassWeights(std::string_view text);

template <typename T>
T ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) throw Error(ErrorKind::kUsage, "is out of range");
  if (error != std::errc() || end != text.data() + text.size()) {
    throw Error(ErrorKind::kUsage,
                std::is_unsigned_v<T> ? "is not a whole number, 0 or more" : "is not a number");
  }
  return value;
}

// Variables must outlive Parse. One that no flag sets keeps its value, which help shows.
class Flags {
 public:
  using Setter = std::function<void(const std::string&)>;

  Flags(const std::string& command, const std::string& description);
  ~Flags();

  // The heading in the help for the flags that follow.
  void Section(std::string title) { section_ = std::move(title); }

  // A name without dashes is a positional argument.
  void Value(const std::string& name, const std::string& type, const std::string& help,
             const Setter& set, const std::string& shown_default = "");
  // A flag that may be given several times. `set` gets each value, in order.
  void Repeated(const std::string& name, const std::string& type, const std::string& help,
                const Setter& set);
  void Switch(const std::string& name, bool& value, const std::string& help);
  void File(const std::string& name, Path& value, const std::string& help);
  void Files(const std::string& name, std::vector<Path>& values, const std::string& help);
  void Bytes(const std::string& name, uint64_t& value, const std::string& help);
  void Fanout(std::vector<int>& value, const std::string& help);
  // Accepts one of `words`, and passes its index to `set`.
  void Word(const std::string& name, const std::vector<std::string>& words, const std::string& help,
            const std::function<void(size_t)>& set, const std::string& shown_default);

  template <typename T>
  void Number(const std::string& name, T& value, const std::string& help) {
    Value(
        name, std::is_integral_v<T> ? "N" : "X", help,
        [&value](const std::string& text) { value = ParseNumber<T>(text); },
        fmt::format("{}", value));
  }

  template <typename T>
  void Number(const std::string& name, std::optional<T>& value, const std::string& help) {
    Value(name, std::is_integral_v<T> ? "N" : "X", help,
          [&value](const std::string& text) { value = ParseNumber<T>(text); });
  }

  // For an enum that has a Name(). `value` is the enum, or an optional of it.
  template <typename Variable, typename Enum>
  void Choice(const std::string& name, Variable& value, std::initializer_list<Enum> choices,
              const std::string& help) {
    std::vector<std::string> words;
    std::string shown;
    for (const Enum choice : choices) {
      words.emplace_back(Name(choice));
      if (value == choice) shown = words.back();
    }
    Word(
        name, words, help, [&value, all = std::vector(choices)](size_t i) { value = all[i]; },
        shown);
  }

  void Require(const std::string& name);

  // Sets the variables from `arguments` and from the file in --config. May be called again.
  void Parse(const std::vector<std::string>& arguments);
  // The file in --config, if there was one.
  Path config() const;

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  std::string section_ = "Options";
};

}  // namespace sluice::cli
