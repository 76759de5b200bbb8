#include "engine/engine_options.h"

#include "storage/base/limits.h"

namespace sluice {

// The table keeps each value as JSON.
void to_json(Json& json, const DeviceId& device) { json = {device.kind, device.index}; }
void from_json(const Json& json, DeviceId& device) { device = {json.at(0), json.at(1)}; }

namespace {

std::vector<DeviceId> DevicesFromText(std::string_view text) try {
  constexpr std::string_view kGpu = "cuda:";
  std::vector<DeviceId> devices;
  if (text == "auto") return devices;
  for (std::string name : SplitAtCommas(text)) {
    std::erase(name, ' ');
    if (name.starts_with(kGpu)) {
      devices.push_back({DeviceKind::kCuda, FromText<uint16_t>(name.substr(kGpu.size()))});
    } else {
      RequireChoice(name, "cpu|cuda");
      devices.push_back({name == "cpu" ? DeviceKind::kCpu : DeviceKind::kCuda});
    }
  }
  if (devices.empty()) RejectText("");
  return devices;
} catch (const Error&) {
  RejectText("is not auto, cpu, cuda, or a list such as cuda:0,cuda:1");
}

}  // namespace

OptionTable OptionTableOf(EngineOptions& options) {
  using enum Effect;
  OptionTable table;
  table.Section("Devices");
  table
      .Add("--device", options.devices, kOrder,
           "Where to compute: auto, cpu, cuda, or a list such as cuda:0,cuda:1", "LIST",
           DevicesFromText)
      .Shown("auto");
  table.Add("--device-memory", options.device_memory, kSpeed,
            "The most that each device holds [nine tenths of what is free on a GPU]", "SIZE",
            ParseBytes);

  table.Section("Resources");
  table.Add("--memory", options.memory, kSpeed,
            "The most that the whole process holds, such as 1GiB [half of what is free]", "SIZE",
            ParseBytes);
  table.Add("--threads", options.threads, kSpeed, "Threads that compute [the usable cores]")
      .Must(options.threads >= 0 && options.threads <= kMaxThreads,
            fmt::format("from 1 to {}", kMaxThreads))
      .Shown("");
  table.Add("--io", options.io, kSpeed, "How to read the disk");
  table.Add("--scratch", options.scratch, kSpeed,
            "The folder for temporary files [beside the output]");
  table.Add("--scratch-limit", options.scratch_limit, kSpeed, "The most that they may take", "SIZE",
            ParseBytes);
  return table;
}

std::vector<Flag> FlagsOf(EngineOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice
