#include "engine/run/part_optimisers.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/run/tensor_file.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr SealedFormat kFormat{.name = "sluice-optimiser", .version = 1};

std::array<TensorGroup, 1> GroupsOf(const OptimiserState& state) {
  return {TensorGroup(kFirstMomentPrefix, state.first_moment)};
}

Path PathOf(const Path& folder, uint32_t part, uint64_t epochs) {
  return folder / fmt::format("{}-{}.safetensors", part, epochs % 2 == 0 ? "even" : "odd");
}

uint64_t SlotBytes(uint64_t floats) { return sizeof(uint64_t) + (floats * sizeof(float)); }

// Calls move(offset, bytes) for each piece of a part's slot in the scratch file.
template <typename Move>
void ForSlot(uint32_t part, const OptimiserState& state, uint64_t& steps, const Move& move) {
  uint64_t offset = part * SlotBytes(state.first_moment.values().size());
  for (const std::span<std::byte> bytes :
       {std::as_writable_bytes(std::span(&steps, 1)), state.first_moment.bytes()}) {
    move(std::exchange(offset, offset + bytes.size()), bytes);
  }
}

}  // namespace

uint64_t PartOptimisers::ScratchBytes(const TensorList& tensors, uint32_t parts) {
  return parts * SlotBytes(tensors.floats());
}

PartOptimisers::PartOptimisers(const Resources& resources, Path folder)
    : fs_(resources.fs),
      folder_(std::move(folder)),
      scratch_(folder_.empty() ? resources.scratch.Create(Access::kBuffered) : nullptr) {}

void PartOptimisers::Load(uint32_t part, uint64_t epochs, OptimiserState& state) const {
  if (epochs == 0) {
    std::ranges::fill(state.first_moment.values(), 0.0F);
    state.steps = 0;
    return;
  }
  if (scratch_) {
    ForSlot(part, state, state.steps,
            [&](uint64_t at, auto bytes) { scratch_->ReadExactly(at, bytes); });
    return;
  }
  const Path path = PathOf(folder_, part, epochs);
  const Json note = ReadTensorFile(fs_, path, kFormat, GroupsOf(state));
  ParseMembers(path, [&] {
    if (note.at("part") != part || note.at("epochs") != epochs) {
      Fail(ErrorKind::kDamaged,
           "{}: does not match the checkpoint; restore a copy of the whole run", path.string());
    }
    note.at("steps").get_to(state.steps);
  });
}

void PartOptimisers::Save(uint32_t part, uint64_t epochs, const OptimiserState& state) const {
  uint64_t steps = state.steps;
  if (scratch_) {
    ForSlot(part, state, steps, [&](uint64_t at, auto bytes) { scratch_->WriteAt(at, bytes); });
    return;
  }
  WriteTensorFile(fs_, PathOf(folder_, part, epochs), kFormat,
                  {{"part", part}, {"epochs", epochs}, {"steps", steps}}, GroupsOf(state));
}

void VerifyPartOptimisers(const Resources& resources, const Path& folder, const TensorList& tensors,
                          VerifyReport& report) {
  const OptimiserState state(resources.memory, tensors);
  for (const std::string& name : resources.fs.List(folder)) {
    if (name.ends_with(kPartialSuffix)) continue;
    ReadTensorFile(resources.fs, folder / name, kFormat, GroupsOf(state));
    ++report.files;
    report.bytes += resources.fs.StampOf(folder / name).bytes;
  }
}

}  // namespace sluice
