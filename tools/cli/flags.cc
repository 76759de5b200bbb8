#include "tools/cli/flags.h"

#include <CLI/CLI.hpp>
#include <deque>
#include <sstream>

#include "sluice/spelling.h"

namespace sluice::cli {
namespace {

// Puts the flag and its value before any error.
void SetFlag(const Flag& flag, const std::string& text) try {
  flag.set(text);
} catch (const Error& error) {
  throw Error(ErrorKind::kUsage, fmt::format("{} \"{}\" {}", flag.name, text, error.what()));
}

}  // namespace

std::string DidYouMean(std::string_view word, const std::vector<std::string>& names,
                       const std::string& otherwise) {
  const std::optional<std::string> nearest = NearestName(word, names);
  return nearest ? fmt::format("did you mean {}?", *nearest) : otherwise;
}

Flag PathFlag(std::string name, Path& value, std::string help) {
  const auto set = [&value](std::string_view text) {
    if (text.empty()) throw Error(ErrorKind::kUsage, "is not a path");
    value = text;
  };
  return {.name = std::move(name), .type = "PATH", .help = std::move(help), .set = set};
}

Flag SwitchFlag(std::string name, bool& value, std::string help) {
  return {.name = std::move(name),
          .help = std::move(help),
          .set = [&value](std::string_view text) { value = text == "true"; },
          .form = Flag::Form::kSwitch};
}

struct Flags::Parser {
  struct Switch {
    Flag flag;
    bool on = false;
  };

  // A program's settings win over the file in --config.
  void SetUnlessGiven(const Flag& flag, const std::string& text) const {
    if (!given.contains(flag.name)) SetFlag(flag, text);
  }

  CLI::Option* Declare(const Flag& flag) {
    if (flag.form == Flag::Form::kSwitch)
      return app.add_flag(flag.name, switches.emplace_back(Switch{flag}).on);
    if (flag.form == Flag::Form::kValue) {
      return app.add_option_function<std::string>(
          flag.name, [this, flag](const std::string& text) { SetUnlessGiven(flag, text); });
    }
    const auto set_each = [this, flag](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) SetUnlessGiven(flag, text);
    };
    return app.add_option_function<std::vector<std::string>>(flag.name, set_each)
        ->allow_extra_args(flag.form == Flag::Form::kList);
  }

  // The usual flags come first, and are then left out of their own sections.
  std::string Help() {
    std::vector<const CLI::Option*> usual;
    std::istringstream names(synopsis.usual_flags);
    for (std::string name; names >> name;) usual.push_back(app.get_option(name));
    std::string text = fmt::format("{}. For example:\n\n  {} {}\n", synopsis.description,
                                   app.get_name(), synopsis.example);
    if (!usual.empty()) text += formatter->make_group("Most jobs need only", false, usual);
    for (const CLI::Option* option : usual) app.get_option(option->get_name())->group("");
    return text + app.help();
  }

  // Names the first flag that the command lacks, which CLI11 may not get to before another fault.
  std::string Explain(const CLI::Error& error) const {
    const std::string see = fmt::format("see `{} --help`", app.get_name());
    std::vector<std::string> names;
    for (const CLI::Option* option : app.get_options()) {
      if (option->nonpositional()) names.push_back(option->get_name());
    }
    for (const std::string& word : app.remaining()) {
      const std::string flag = word.substr(0, word.find('='));
      if (flag.size() > 2 && flag.starts_with("--"))
        return fmt::format("there is no flag {}; {}", flag, DidYouMean(flag, names, see));
    }
    return fmt::format("{}; {}", error.what(), see);
  }

  CLI::App app;
  std::shared_ptr<CLI::Formatter> formatter = std::make_shared<CLI::Formatter>();
  Synopsis synopsis{};
  std::deque<Switch> switches;  // CLI11 keeps the address of each one's `on`.
  std::string section = "Options";
  std::vector<Flag> declared;
  Settings given;
};

Flags::Flags(const std::string& command, const Synopsis& synopsis)
    : parser_(std::make_unique<Parser>()) {
  CLI::App& app = parser_->app;
  app.name("sluice " + command);
  parser_->synopsis = synopsis;
  app.formatter(parser_->formatter);
  app.set_help_flag("-h,--help", "Print this help")->group("Help");
  app.set_config("--config", "", "Read flags from a TOML file; the command line wins")
      ->type_name("FILE")
      ->group("Help");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.get_formatter()->column_width(34);
  app.footer("(speed) marks what leaves the result as it is, unless the job learns a table.");
}

Flags::~Flags() = default;

void Flags::Add(const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
    if (!flag.section.empty()) parser_->section = flag.section;
    parser_->declared.emplace_back(flag).section = parser_->section;
    parser_->Declare(flag)
        ->description(flag.effect == Effect::kSpeed ? "(speed) " + flag.help : flag.help)
        ->type_name(flag.type)
        ->default_str(flag.shown)
        ->required(flag.required)
        ->group(parser_->section);
  }
}

void Flags::Require(Flag flag) {
  flag.required = true;
  Add({flag});
}

Path Flags::config() const { return parser_->app.get_config_ptr()->as<std::string>(); }

void Flags::Parse(const std::vector<std::string>& arguments) {
  CLI::App& app = parser_->app;
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    throw HelpWanted(parser_->Help());
  } catch (const CLI::Error& error) {
    throw Error(ErrorKind::kUsage, parser_->Explain(error));
  }
  for (const auto& [flag, on] : parser_->switches)
    if (app.count(flag.name) > 0) parser_->SetUnlessGiven(flag, on ? "true" : "false");
}

void Flags::Set(const Settings& settings) {
  parser_->given = settings;
  if (const auto config = settings.find("--config"); config != settings.end()) {
    for (CLI::Option* option : parser_->app.get_options()) option->required(false);
    Parse({config->first, config->second.at(0)});
  }
  // Switches come last, as they do on a command line.
  for (const bool switches : {false, true}) {
    for (const Flag& flag : parser_->declared) {
      if ((flag.form == Flag::Form::kSwitch) != switches) continue;
      if (const auto found = settings.find(flag.name); found != settings.end()) {
        for (const std::string& text : found->second) SetFlag(flag, text);
      } else if (flag.required && parser_->app.count(flag.name) == 0) {
        throw Error(ErrorKind::kUsage, flag.name + " is required");
      }
    }
  }
}

const std::vector<Flag>& Flags::declared() const { return parser_->declared; }

}  // namespace sluice::cli
