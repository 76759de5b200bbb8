#include "tools/cli/invocation.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

namespace sluice::cli {
namespace {

// Reads the token, which is never on the command line, where other users could read it.
std::string ReadToken(const Path& file) {
  const char* const variable = secure_getenv("SLUICE_TOKEN");
  std::string token = variable == nullptr ? "" : variable;
  if (!file.empty()) {
    std::ifstream in(file, std::ios::binary);
    if (!in || std::filesystem::is_directory(file)) {
      throw Error(
          ErrorKind::kInput,
          fmt::format("{}: is not a file that can be read; check --token-file", file.string()));
    }
    token.resize(KiB(4));
    token.resize(in.read(token.data(), static_cast<std::streamsize>(token.size())).gcount());
  }
  if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  constexpr std::string_view kSpace = " \t\r\n";
  token.erase(token.find_last_not_of(kSpace) + 1);
  token.erase(0, token.find_first_not_of(kSpace));
  if (token.empty() && !file.empty()) {
    throw Error(ErrorKind::kInput,
                fmt::format("{}: holds no token; check --token-file", file.string()));
  }
  return token;
}

}  // namespace

Invocation::Invocation(const std::string& command, const Synopsis& synopsis, Launched launched,
                       std::vector<std::string> arguments, const Host* host)
    : host_(host),
      command_(command),
      launched_(launched),
      arguments_(std::move(arguments)),
      flags_(command, synopsis),
      signals_(host == nullptr ? std::make_unique<SignalWatcher>() : nullptr) {
  if (host != nullptr) options_.memory_scope = MemoryScope::kEngine;
}

void Invocation::AddNetworkFlags(bool listens) {
  networked_ = true;
  std::vector<Flag> flags = FlagsOf(options_.network);
  std::erase_if(flags, [&](const Flag& flag) {
    return listens ? flag.name == "--tls-ca"
                   : flag.name == "--tls-certificate" || flag.name == "--tls-key";
  });
  flags.push_back(
      PathFlag("--token-file", token_file_, "The secret that clients must have [$SLUICE_TOKEN]"));
  flags_.Add(flags);
}

Engine& Invocation::Start() {
  std::vector<Flag> flags = FlagsOf(options_);
  std::erase_if(flags, [&](const Flag& flag) { return !computes_ && flag.section == "Devices"; });
  if (launched_ != Launched::kEach) {
    flags.push_back(
        SwitchFlag("--alone", alone_, "Under mpirun or srun, act as if there were no other ranks"));
  }
  flags.emplace_back(SwitchFlag("--json", json_, "Print one JSON object on stdout")).section =
      "Reporting";
  flags.push_back(SwitchFlag("--quiet", quiet_, "Print no progress or notices"));
  flags_.Add(flags);
  if (hosted() && host_->declared) host_->declared(flags_.declared());
  ApplyFlags();
  if (networked_) options_.network.token = ReadToken(token_file_);
  const Launch launch = alone_ || host_ != nullptr ? Launch{} : LaunchOfThisProcess();
  // This rank cannot tell whether rank 0 has the same arguments and disk, or when it has finished.
  if (launched_ == Launched::kOnce && launch.rank > 0) {
    throw Error(ErrorKind::kUsage,
                fmt::format("this is rank {} of {}, but ranks do not share the work of `sluice "
                            "{}`; start one, as with `srun --ntasks=1`, or pass --alone if each "
                            "has an output of its own",
                            launch.rank, launch.ranks, command_));
  }
  options_.mpi = launched_ == Launched::kTogether && launch.ranks > 1;
  Engine& engine = engine_.emplace(options_);
  engine.AddInput(flags_.config());
  engine.AddInput(token_file_);
  if (options_.mpi && engine.ranks() != launch.ranks) {
    throw Error(ErrorKind::kUsage,
                fmt::format("{} ranks were started, but MPI joined {}; use `srun --mpi=pmix`, or "
                            "the mpirun of the MPI library that Sluice loads",
                            launch.ranks, engine.ranks()));
  }
  if (hosted() && host_->prepare) host_->prepare(engine);
  return engine;
}

void Invocation::ApplyFlags() {
  if (hosted()) {
    flags_.Set(host_->settings);
  } else {
    flags_.Parse(arguments_);
  }
}

Hooks Invocation::hooks() {
  if (host_ != nullptr) return host_->hooks;
  if (quiet_) return {.stop = signals_->token()};
  if (Rank() > 0) {
    const auto say = [this](std::string_view text) {
      terminal_.Say(fmt::format("rank {}: {}", Rank(), text));
    };
    return {.notice = say, .stop = signals_->token()};
  }
  return {.progress = [this](const Progress& progress) { terminal_.Show(progress); },
          .notice = [this](std::string_view text) { terminal_.Say(text); },
          .stop = signals_->token()};
}

double Invocation::Seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Invocation::AddCost(Result& result) const {
  result.Line("took", FormatDuration(Seconds()));
  if (!engine_) return;
  result.Line("peak memory", fmt::format("{} of {}", FormatBytes(PeakResidentBytes()),
                                         FormatBytes(engine_->options().memory)));
}

void Invocation::Print(Result result) {
  terminal_.Clear();
  if (Rank() > 0 || std::exchange(printed_, true)) return;
  if (json_ || host_ != nullptr) {
    result.json["seconds"] = Seconds();
    result.json["peak_rss_bytes"] = PeakResidentBytes();
    result.text = result.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }
  if (host_ != nullptr) {
    host_->report(result.text, std::move(result.table));
    return;
  }
  if (std::fputs(result.text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::kSystem, "cannot write to standard output");
  }
}

}  // namespace sluice::cli
