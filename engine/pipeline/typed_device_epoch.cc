#include "engine/pipeline/typed_device_epoch.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/pipeline/deal_batches.h"
#include "engine/rows/scan_profile.h"

namespace sluice {

TypedDeviceEpoch::TypedDeviceEpoch(const Graph& graph, DeviceSpan devices, const DevicePlan& plan,
                                   Scanner& scanner, const DeviceColumns& columns,
                                   const BatchSpec& spec, Profile& profile)
    : plan_(plan), scanner_(scanner), spec_(spec), profile_(profile) {
  for (size_t device = 0; device < devices.size(); ++device) {
    samplers_.emplace_back(*devices[device], graph, scanner, columns.On(device), spec,
                           plan.lookahead);
  }
}

void TypedDeviceEpoch::Run(uint64_t first, const BatchConsumer& consume) {
  unsampled_ = {first, spec_.batches()};
  StartLookahead();
  for (size_t devices = StartWindow(); devices > 0;) {
    const Stopwatch waiting;
    std::vector<Window> windows;
    windows.reserve(devices);
    for (size_t device = 0; device < devices; ++device)
      windows.push_back(samplers_[device].FinishWindow());
    profile_.compute_seconds += waiting.Seconds();
    devices = StartWindow();
    RunSteps(windows, consume);
  }
  RecordRowCounts(std::move(row_counts_), profile_);
}

void TypedDeviceEpoch::StartLookahead() {
  const ScanTimer timer(scanner_);
  const auto indices = DealBatches(spec_, unsampled_, samplers_.size(), plan_.lookahead);
  for (started_ = 0; started_ < indices.size(); ++started_)
    samplers_[started_].StartLookahead(indices[started_]);
  timer.AddTo(profile_, kSamplingStage);
}

// The plan rests on bounds, and the batches' real frontiers often let a window have more steps.
void TypedDeviceEpoch::FinishLookahead() {
  const Stopwatch waiting;
  finished_ = started_;
  for (size_t device = 0; device < finished_; ++device) samplers_[device].FinishLookahead();
  profile_.compute_seconds += waiting.Seconds();
  steps_ = {0, samplers_.front().size()};
  uint64_t most = steps_.size();
  for (size_t device = 0; device < finished_; ++device) {
    most = MostWithin(most, plan_.window_bytes,
                      [&](uint64_t batches) { return samplers_[device].WindowBytes(batches); });
  }
  window_steps_ = CeilDiv(steps_.size(), CeilDiv(steps_.size(), std::max<uint64_t>(most, 1)));
}

size_t TypedDeviceEpoch::StartWindow() {
  if (steps_.size() == 0) {
    if (started_ == 0) return 0;
    FinishLookahead();
    StartLookahead();
  }
  const ScanTimer timer(scanner_);
  const uint64_t read_before = scanner_.stats().bytes_read;
  const uint64_t end = std::min(steps_.begin + window_steps_, steps_.end);
  const uint64_t begin = std::exchange(steps_.begin, end);
  uint64_t batches = 0;
  size_t device = 0;
  for (; device < finished_ && begin < samplers_[device].size(); ++device) {
    const Range some{begin, std::min(end, samplers_[device].size())};
    samplers_[device].StartWindow(some);
    batches += some.size();
  }
  timer.AddTo(profile_, kSamplingStage);
  ++profile_.windows;
  ++(scanner_.stats().bytes_read == read_before ? profile_.cached_windows
                                                : profile_.sequential_windows);
  profile_.largest_window = std::max(profile_.largest_window, batches);
  return device;
}

void TypedDeviceEpoch::RunSteps(std::span<Window> windows, const BatchConsumer& consume) {
  for (size_t step = 0; step < windows.front().batches.size(); ++step) {
    scanner_.resources().monitor.CheckStop();
    const Stopwatch watch;
    const EffortWatch effort;
    std::vector<Batch> group;
    for (Window& window : windows) {
      if (step < window.batches.size()) group.push_back(std::move(window.batches[step]));
    }
    if (row_counts_.size() < kCountedBatches)
      row_counts_.push_back(group.front().typed.InputRows());
    consume(group);
    profile_.compute_effort += effort.Read();
    profile_.compute_seconds += watch.Seconds();
  }
}

}  // namespace sluice
