#include "tools/cli/flags.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>

namespace sluice::cli {
namespace {

// Puts the flag and its value before the errors of `set`.
Flags::Setter Named(const std::string& name, const Flags::Setter& set) {
  return [name, set](const std::string& text) {
    try {
      set(text);
    } catch (const Error& error) {
      throw Error(ErrorKind::kUsage, fmt::format("{} \"{}\" {}", name, text, error.what()));
    }
  };
}

}  // namespace

uint64_t ParseBytes(std::string_view text) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  std::string unit(end, text.data() + text.size());
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::tolower(letter & 0x7F));
  // GiB and G count in 1024s, and GB in 1000s.
  double scale = unit.empty() || unit == "b" ? 1 : 0;
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    ++power;
    if (unit == prefix || unit == prefix + "i" || unit == prefix + "ib") {
      scale = std::pow(1024, power);
    }
    if (unit == prefix + "b") scale = std::pow(1000, power);
  }
  const double bytes = count * scale;
  if (error != std::errc() || !(bytes >= 1 && bytes < 0x1p62)) {
    throw Error(ErrorKind::kUsage, "is not a size such as 512MiB or 1.5GiB");
  }
  return static_cast<uint64_t>(bytes);
}

std::vector<int> ParseFanout(std::string_view text) {
  std::vector<int> fanout;
  for (const auto part : std::views::split(text, ',')) {
    std::string hop(part.begin(), part.end());
    std::erase(hop, ' ');
    try {
      fanout.push_back(hop == "all" ? kAllNeighbours : ParseNumber<int>(hop));
    } catch (const Error&) {
      throw Error(ErrorKind::kUsage, "is not a list such as 15,10,5 or all,all");
    }
  }
  return fanout;
}

std::string FormatFanout(const std::vector<int>& fanout) {
  const auto hops = fanout | std::views::transform([](int hop) {
                      return hop == kAllNeighbours ? "all" : std::to_string(hop);
                    });
  return fmt::format("{}", fmt::join(hops, ","));
}

std::vector<DeviceId> ParseDevices(std::string_view text) {
  if (text == "auto") return {};
  const auto refuse = [] {
    return Error(ErrorKind::kUsage, "is not auto, cpu, cuda, or a list such as cuda:0,cuda:1");
  };
  std::vector<DeviceId> devices;
  for (const auto part : std::views::split(text, ',')) {
    std::string name(part.begin(), part.end());
    std::erase(name, ' ');
    if (name == "cpu" || name == "cuda") {
      devices.push_back({name == "cpu" ? DeviceKind::kCpu : DeviceKind::kCuda});
      continue;
    }
    if (!name.starts_with("cuda:")) throw refuse();
    try {
      devices.push_back(
          {DeviceKind::kCuda, ParseNumber<uint16_t>(name.substr(name.find(':') + 1))});
    } catch (const Error&) {
      throw refuse();
    }
  }
  if (devices.empty()) throw refuse();
  return devices;
}

// A weight with no label is for the label that is its place in the list.
ClassWeights ParseClassWeights(std::string_view text) {
  if (text == "balanced") return {.balanced = true};
  const auto refuse = [] {
    return Error(ErrorKind::kUsage, "is not balanced, or a list such as fraud=20,ok=1");
  };
  ClassWeights weights;
  for (const auto part : std::views::split(text, ',')) {
    const std::string entry(part.begin(), part.end());
    const size_t equals = entry.rfind('=');
    const std::string label = equals == std::string::npos ? std::to_string(weights.by_label.size())
                                                          : entry.substr(0, equals);
    std::string number = entry.substr(equals + 1);
    std::erase(number, ' ');
    try {
      weights.by_label.emplace_back(label, ParseNumber<double>(number));
    } catch (const Error&) {
      throw refuse();
    }
  }
  if (weights.by_label.empty()) throw refuse();
  return weights;
}

struct Flags::Parser {
  CLI::App app;
};

Flags::Flags(const std::string& command, const std::string& description)
    : parser_(std::make_unique<Parser>()) {
  CLI::App& app = parser_->app;
  app.name("sluice " + command);
  app.description(description);
  app.set_help_flag("-h,--help", "Print this help")->group("Help");
  app.set_config("--config", "", "Read flags from a TOML file; the command line wins")
      ->type_name("FILE")
      ->group("Help");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.get_formatter()->column_width(34);
}

Flags::~Flags() = default;

void Flags::Value(const std::string& name, const std::string& type, const std::string& help,
                  const Setter& set, const std::string& shown_default) {
  parser_->app.add_option_function<std::string>(name, Named(name, set), help)
      ->type_name(type)
      ->default_str(shown_default)
      ->group(section_);
}

void Flags::Repeated(const std::string& name, const std::string& type, const std::string& help,
                     const Setter& set) {
  const auto set_all = [one = Named(name, set)](const std::vector<std::string>& texts) {
    std::ranges::for_each(texts, one);
  };
  parser_->app.add_option_function<std::vector<std::string>>(name, set_all, help)
      ->allow_extra_args(false)
      ->type_name(type)
      ->group(section_);
}

void Flags::Switch(const std::string& name, bool& value, const std::string& help) {
  parser_->app.add_flag(name, value, help)->group(section_);
}

void Flags::File(const std::string& name, Path& value, const std::string& help) {
  Value(name, "PATH", help, [&value](const std::string& text) {
    if (text.empty()) throw Error(ErrorKind::kUsage, "is not a path");
    value = text;
  });
}

void Flags::Files(const std::string& name, std::vector<Path>& values, const std::string& help) {
  const auto set = [&values](const std::vector<std::string>& texts) {
    values.assign(texts.begin(), texts.end());
  };
  parser_->app.add_option_function<std::vector<std::string>>(name, set, help)
      ->type_name("PATH")
      ->group(section_);
}

void Flags::Bytes(const std::string& name, uint64_t& value, const std::string& help) {
  Value(name, "SIZE", help, [&value](const std::string& text) { value = ParseBytes(text); });
}

void Flags::Fanout(std::vector<int>& value, const std::string& help) {
  Value(
      "--fanout", "LIST", help, [&value](const std::string& text) { value = ParseFanout(text); },
      FormatFanout(value));
}

void Flags::Word(const std::string& name, const std::vector<std::string>& words,
                 const std::string& help, const std::function<void(size_t)>& set,
                 const std::string& shown_default) {
  const auto choose = [words, set](const std::string& text) {
    const auto found = std::ranges::find(words, text);
    if (found == words.end()) {
      throw Error(ErrorKind::kUsage,
                  fmt::format("is not among the choices: {}", fmt::join(words, ", ")));
    }
    set(found - words.begin());
  };
  Value(name, fmt::format("{}", fmt::join(words, "|")), help, choose, shown_default);
}

void Flags::Require(const std::string& name) { parser_->app.get_option(name)->required(); }

Path Flags::config() const { return parser_->app.get_config_ptr()->as<std::string>(); }

void Flags::Parse(const std::vector<std::string>& arguments) {
  CLI::App& app = parser_->app;
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    throw HelpWanted(app.help());
  } catch (const CLI::Error& error) {
    throw Error(ErrorKind::kUsage,
                fmt::format("{}; see `{} --help`", error.what(), app.get_name()));
  }
}

}  // namespace sluice::cli
