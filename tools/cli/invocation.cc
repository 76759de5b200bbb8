#include "tools/cli/invocation.h"

#include <cstdio>
#include <utility>

namespace sluice::cli {

Invocation::Invocation(const std::string& command, const std::string& description,
                       std::vector<std::string> arguments)
    : arguments_(std::move(arguments)), flags_(command, description) {}

void Invocation::AddDeviceFlags() {
  flags_.Section("Devices");
  flags_.Value(
      "--device", "LIST", "Where to compute: auto, cpu, cuda, or a list such as cuda:0,cuda:1",
      [this](const std::string& text) { options_.devices = ParseDevices(text); }, "auto");
  flags_.Bytes("--device-memory", options_.device_memory,
               "The most that each device holds [nine tenths of what is free on a GPU]");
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
  flags_.Section("Reporting");
  flags_.Switch("--json", json_, "Print one JSON object on stdout");
  flags_.Switch("--quiet", quiet_, "Print no progress or notices");
  flags_.Parse(arguments_);
  return engine_.emplace(options_);
}

Hooks Invocation::hooks() {
  if (quiet_) return {.stop = signals_.token()};
  return {.progress = [this](const Progress& progress) { terminal_.Show(progress); },
          .notice = [this](std::string_view text) { terminal_.Say(text); },
          .stop = signals_.token()};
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
  if (json_) {
    result.json["seconds"] = Seconds();
    result.json["peak_rss_bytes"] = PeakResidentBytes();
    result.text = result.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  }
  if (std::fputs(result.text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::kSystem, "cannot write to standard output");
  }
}

}  // namespace sluice::cli
