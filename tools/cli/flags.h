// The flags of one command. Only flags.cc includes CLI11, which is slow to compile.
#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sluice/error.h"
#include "sluice/flags.h"

namespace sluice::cli {

using Path = std::filesystem::path;

// What Flags::Parse throws for --help. what() is the help.
struct HelpWanted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Flags of the command's own, which no struct of options has. A name without dashes is a positional
// argument.
Flag PathFlag(std::string name, Path& value, std::string help);
Flag SwitchFlag(std::string name, bool& value, std::string help);

// What a command's --help opens with.
struct Synopsis {
  const char* description;
  const char* example;           // The arguments of a usual call.
  const char* usual_flags = "";  // The flags that most jobs need, with spaces between them.
};

// The end of an error about an unknown `word`: "did you mean --epochs?", or else `otherwise`.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& names,
                       const std::string& otherwise);

// The values that a program gives a command, by the names of its flags. A switch has "true" or
// "false", and only a flag that may be repeated has more than one.
using Settings = std::map<std::string, std::vector<std::string>>;

// A command's parser. The variables that flags set must outlive Parse. One that no flag sets keeps
// its value.
class Flags {
 public:
  Flags(const std::string& command, const Synopsis& synopsis);
  ~Flags();

  // Declares `flags`. A flag with no section joins that of the flag before it.
  void Add(const std::vector<Flag>& flags);
  // Adds a positional argument that must be given.
  void Require(Flag flag);

  // Sets the variables from `arguments` and from the file in --config. May be called again.
  void Parse(const std::vector<std::string>& arguments);
  // As Parse, with no command line.
  void Set(const Settings& settings);

  const std::vector<Flag>& declared() const;
  // The file in --config, if there was one.
  Path config() const;

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
};

}  // namespace sluice::cli
