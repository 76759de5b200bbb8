#include "engine/run/usage.h"

#include <condition_variable>
#include <fstream>

#include "engine/run/speed_advice.h"
#include "storage/base/machine.h"
#include "storage/format/publish.h"
#include "storage/format/sealed_json.h"

namespace sluice {
namespace {

constexpr std::string_view kUsageName = "usage.json";
constexpr SealedFormat kUsageFormat{.name = "sluice-usage", .version = 1};
constexpr size_t kMostSamples = 512;

}  // namespace

UsageLog::UsageLog(uint64_t memory)
    : usage_{.memory = memory}, sampler_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any unused;
        for (std::chrono::milliseconds pause(50); !stop.stop_requested();) {
          Sample();
          if (usage_.samples.size() == kMostSamples) {
            for (size_t i = 1; i < kMostSamples / 2; ++i) usage_.samples[i] = usage_.samples[2 * i];
            usage_.samples.resize(kMostSamples / 2);
            pause *= 2;
          }
          unused.wait_for(lock, stop, pause, [] { return false; });
        }
      }) {}

void UsageLog::Sample() {
  Usage::Sample& sample =
      usage_.samples.emplace_back(Usage::Sample{watch_.Seconds(), ResidentBytes()});
  std::ifstream counters("/proc/self/io");
  std::string name;
  for (uint64_t value = 0; counters >> name >> value;) {
    if (name == "read_bytes:") sample.bytes_read = value;
    if (name == "write_bytes:") sample.bytes_written = value;
  }
}

void UsageLog::Save(const Resources& resources, const TrainOptions& options,
                    const TrainReport& report) {
  const Profile& profile = report.profile;
  if (profile.compute_seconds == 0) return;
  usage_.seconds = {{"compute", profile.compute_seconds},
                    {"waiting for batches", profile.starved_seconds},
                    {"waiting for parts", profile.paging_wait_seconds},
                    {"waiting for ranks", profile.rank_wait_seconds},
                    {"evaluation", profile.evaluation_seconds},
                    {"checkpoints", profile.checkpoint_seconds},
                    {"loader: sampling", profile.sampling_seconds},
                    {"loader: disk", profile.disk_wait_seconds},
                    {"loader: gathering", profile.gather_seconds}};
  usage_.advice = AdviceFor(options, report, watch_.Seconds());
  Write(resources, options.out);
}

void UsageLog::Save(const Resources& resources, const EmbedOptions& options,
                    const EmbedReport& report) {
  const EmbedProfile& profile = report.profile;
  if (profile.training_seconds == 0) return;
  usage_.seconds = {{"training", profile.training_seconds},
                    {"walking", profile.walking_seconds},
                    {"dealing pairs", profile.dealing_seconds},
                    {"waiting for pages", profile.paging_wait_seconds},
                    {"checkpoints", profile.checkpoint_seconds}};
  usage_.advice = AdviceFor(report, watch_.Seconds());
  Write(resources, options.out);
}

void UsageLog::Write(const Resources& resources, const Path& run) try {
  sampler_ = {};
  Sample();
  const Usage::Sample& first = usage_.samples.front();
  Json samples = Json::array();
  for (const auto& [seconds, resident, read, written] : usage_.samples)
    samples.push_back({seconds, resident, read - first.bytes_read, written - first.bytes_written});
  Json seconds = Json::object();
  for (const auto& [name, value] : usage_.seconds) seconds[name] = value;
  const Json json = {{"memory", usage_.memory},
                     {"seconds", seconds},
                     {"advice", usage_.advice},
                     {"samples", samples}};
  PublishFile(resources.fs, run / kUsageName, BytesOf(Seal(kUsageFormat, json)));
} catch (const Error& error) {
  resources.monitor.Notice(
      fmt::format("{}; `sluice report` will lack this job's times", error.what()));
}

std::optional<Usage> ReadUsage(FileSystem& fs, const Path& run) {
  const Path path = run / kUsageName;
  if (fs.KindOf(path) == PathKind::kMissing) return std::nullopt;
  const Json json = ReadSealed(fs, path, kUsageFormat);
  return ParseMembers(path, [&] {
    Usage usage{.memory = json.at("memory"), .advice = json.at("advice")};
    for (const auto& [name, value] : json.at("seconds").items())
      usage.seconds.emplace_back(name, value);
    for (const Json& row : json.at("samples"))
      usage.samples.push_back({row.at(0), row.at(1), row.at(2), row.at(3)});
    return usage;
  });
}

}  // namespace sluice
