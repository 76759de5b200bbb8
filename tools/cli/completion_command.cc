// The scripts ask `sluice COMMAND --help` for flags and their choices, so they never go stale.
#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

constexpr std::string_view kBash = R"sh(_sluice() {
  local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} words=
  if ((COMP_CWORD == 1)); then
    words='@COMMANDS@'
  elif [[ $last == completion ]]; then
    words='bash zsh'
  elif [[ $word == -* ]]; then
    words=$("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE 's/^ {1,12}(-h, +)?(--[a-z-]+).*/\2/p')
  elif [[ $last =~ ^--[a-z-]+$ ]]; then
    words=$("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE "s/^ +$last ([^ ]*[|][^ ]*).*/\1/p" | tr '|' ' ')
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _sluice sluice
)sh";

constexpr std::string_view kZshStart =
    "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n";

}  // namespace

Result Completion(Invocation& invocation) {
  bool zsh = false;
  const auto choose = [&](std::string_view shell) {
    zsh = shell == "zsh";
    if (!zsh && shell != "bash")
      throw Error(ErrorKind::kUsage, "is not among the choices: bash, zsh");
  };
  invocation.flags().Add({{.name = "SHELL",
                           .type = "bash|zsh",
                           .help = "Load it with: source <(sluice completion SHELL)",
                           .set = choose,
                           .shown = "bash"}});
  invocation.Start();
  std::string names;
  for (const Command& command : Commands()) names.append(command.name).append(" ");
  std::string script(kBash);
  constexpr std::string_view kMark = "@COMMANDS@";
  script.replace(script.find(kMark), kMark.size(), names);
  if (zsh) script.insert(0, kZshStart);
  return {.json = {{"script", script}}, .text = script};
}

}  // namespace sluice::cli
