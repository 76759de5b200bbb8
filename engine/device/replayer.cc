#include "engine/device/replayer.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

constexpr size_t kMostForms = 32;

class Form {
 public:
  explicit Form(std::span<const DeviceCall> calls) {
    for (const DeviceCall& call : calls) {
      words.push_back(call.index());
      std::visit([this](const auto& chosen) { Add(chosen); }, call);
    }
  }

  std::vector<uint64_t> words;

 private:
  void Add(const portable::Kernel& kernel) { words.push_back(kernel.index()); }
  void Add(const ForwardCall& call) {
    Add(call.layer);
    Add(call.out);
  }
  void Add(const BackwardCall& call) {
    Add(call.layer);
    Add(call.gradients.upstream);
    Add(call.gradients.weights[0]);
    Add(call.gradients.input[0]);
  }
  void Add(const Layer& layer) {
    words.insert(words.end(),
                 {layer.input.rows, layer.weights.rows, static_cast<uint64_t>(layer.precision)});
    Add(layer.input.halves[0]);
    Add(layer.weights.halves[0]);
  }
  void Add(const Rows& rows) {
    words.insert(words.end(), {reinterpret_cast<uintptr_t>(rows.data), rows.step});
  }
  void Add(const Columns& columns) {
    words.insert(words.end(),
                 {reinterpret_cast<uintptr_t>(columns.data), columns.row_bytes, columns.count});
  }
};

}  // namespace

DeviceBuffer Replayer::Allocate(uint64_t bytes, std::string_view what) {
  if (!listing_ || bytes == 0) return real_.Allocate(bytes, what);
  if (fresh_.end == slots_.size()) slots_.emplace_back();
  Slot& slot = slots_[fresh_.end];
  // A buffer that someone has kept from an earlier step is theirs now.
  if (slot.bytes < bytes || slot.buffer.owner.use_count() > 1) {
    const uint64_t roomy = BufferManager::Charge(bytes + (bytes / 8));
    held_ -= std::exchange(slot, {}).bytes;
    if (held_ + roomy > room_) {
      GiveUp();
      return real_.Allocate(bytes, what);
    }
    slot = {real_.Allocate(roomy, what), roomy};
    held_ += roomy;
  }
  ++fresh_.end;
  return slot.buffer;
}

// A write to a buffer that no listed call names can go before them all.
void Replayer::Write(void* to, std::span<const std::byte> from) {
  const auto holds = [start = static_cast<const std::byte*>(to)](const Slot& slot) {
    return start >= slot.buffer.data && start < slot.buffer.data + slot.bytes;
  };
  if (listing_ && !from.empty() &&
      std::ranges::none_of(std::span(slots_).subspan(fresh_.begin, fresh_.size()), holds))
    GiveUp();
  real_.Write(to, from);
}

void Replayer::Read(std::span<std::byte> to, const void* from) {
  if (listing_) GiveUp();
  real_.Read(to, from);
}

void Replayer::Run(const portable::Kernel& kernel) { listing_ ? Add(kernel) : real_.Run(kernel); }

void Replayer::Forward(const Layer& layer, Rows out) { Add(ForwardCall{layer, out}); }

void Replayer::Backward(const Layer& layer, const LayerGradients& gradients) {
  Add(BackwardCall{layer, gradients});
}

void Replayer::Add(const DeviceCall& call) {
  if (!listing_) return real_.Make(call);
  calls_.push_back(call);
  fresh_.begin = fresh_.end;
}

void Replayer::Repeat(const std::function<void()>& step) {
  if (room_ == 0) return step();
  calls_.clear();
  fresh_ = {};
  listing_ = true;
  try {
    step();
  } catch (...) {
    listing_ = false;
    throw;
  }
  if (std::exchange(listing_, false)) Launch();
}

void Replayer::Launch() {
  if (forms_.size() > kMostForms) forms_.clear();
  const auto [entry, first] = forms_.try_emplace(Form(calls_).words);
  std::unique_ptr<Recording>& recording = entry->second;
  if (!first && !recording) recording = real_.Record(calls_);
  replays_ += recording ? 1 : 0;
  if (recording) return recording->Replay(calls_);
  for (const DeviceCall& call : calls_) real_.Make(call);
}

void Replayer::GiveUp() {
  listing_ = false;
  for (const DeviceCall& call : std::exchange(calls_, {})) real_.Make(call);
  room_ = held_ = 0;
  slots_.clear();
  forms_.clear();
}

}  // namespace sluice
