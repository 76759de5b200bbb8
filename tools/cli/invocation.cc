#include "tools/cli/invocation.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

namespace sluice::cli {
namespace {

// Never on the command line, where other users could read it.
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

Invocation::Invocation(const std::string& command, const std::string& description,
                       Launched launched, std::vector<std::string> arguments, const Host* host)
    : host_(host),
      command_(command),
      launched_(launched),
      arguments_(std::move(arguments)),
      flags_(command, description),
      signals_(host == nullptr ? std::make_unique<SignalWatcher>() : nullptr) {
  if (host != nullptr) options_.memory_scope = MemoryScope::kEngine;
}

void Invocation::AddDeviceFlags() {
  flags_.Section("Devices");
  flags_.Value(
      "--device", "LIST", "Where to compute: auto, cpu, cuda, or a list such as cuda:0,cuda:1",
      [this](const std::string& text) { options_.devices = ParseDevices(text); }, "auto");
  flags_.Bytes("--device-memory", options_.device_memory,
               "The most that each device holds [nine tenths of what is free on a GPU]");
}

void Invocation::AddNetworkFlags(bool listens) {
  networked_ = true;
  NetworkOptions& network = options_.network;
  flags_.Section("Network");
  flags_.Number("--timeout", network.timeout_seconds,
                listens ? "Seconds after which a stalled client is dropped"
                        : "Seconds after which a silent server or rank is dead");
  flags_.File("--token-file", token_file_, "The secret that clients must have [$SLUICE_TOKEN]");
  flags_.Switch("--tls", network.tls, "Encrypt the connections to servers");
  if (listens) {
    flags_.File("--tls-certificate", network.tls_certificate,
                "The server's, with its chain, as PEM");
    flags_.File("--tls-key", network.tls_key, "Its private key, as PEM");
  } else {
    flags_.File("--tls-ca", network.tls_ca, "Whom to trust, as PEM [the system's authorities]");
  }
}

Engine& Invocation::Start() {
  flags_.Section("Resources");
  flags_.Bytes("--memory", options_.memory,
               "The most that the whole process holds, such as 1GiB [half of what is free]");
  flags_.Value("--threads", "N", "Threads that compute [the usable cores]",
               [this](const std::string& text) { options_.threads = ParseNumber<int>(text); });
  flags_.Choice("--io", options_.io,
                {IoBackend::kAuto, IoBackend::kUring, IoBackend::kPread, IoBackend::kMmap},
                "How to read the disk");
  flags_.File("--scratch", options_.scratch, "The folder for temporary files [beside the output]");
  flags_.Bytes("--scratch-limit", options_.scratch_limit, "The most that they may take");
  if (launched_ != Launched::kEach)
    flags_.Switch("--alone", alone_, "Under mpirun or srun, act as if there were no other ranks");
  flags_.Section("Reporting");
  flags_.Switch("--json", json_, "Print one JSON object on stdout");
  flags_.Switch("--quiet", quiet_, "Print no progress or notices");
  flags_.Parse(arguments_);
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
                            "the mpirun of the MPI that Sluice was built with",
                            launch.ranks, engine.ranks()));
  }
  return engine;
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
    host_->report(result.text);
    return;
  }
  if (std::fputs(result.text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::kSystem, "cannot write to standard output");
  }
}

}  // namespace sluice::cli
