#include "storage/table/table_file.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

// The low bits of a block's entry. The rest are those of its checksum.
constexpr uint32_t kSide = 1;
constexpr uint32_t kFresh = 2;  // The block has been written since the checkpoint.
constexpr uint32_t kFlags = kSide | kFresh;

std::string MapName(uint64_t checkpoint) { return fmt::format("map-{}", checkpoint); }

uint32_t SideToWrite(uint32_t entry) { return (entry ^ ((entry & kFresh) != 0 ? 0 : 1)) & kSide; }

// Calls visit(side, blocks) for each longest run of [first, first + count) that is on one side.
template <typename SideOf, typename Visit>
void ForRuns(uint64_t first, uint64_t count, const SideOf& side_of, const Visit& visit) {
  for (Range run{first, first}; run.end < first + count; run.begin = run.end) {
    const uint32_t side = side_of(run.begin);
    while (run.end < first + count && side_of(run.end) == side) ++run.end;
    visit(side, run);
  }
}

}  // namespace

uint64_t LearnedTableFile::Footprint(uint64_t bytes) {
  return ChargeFor<uint32_t>(CeilDiv(bytes, kBlockBytes));
}

LearnedTableFile::LearnedTableFile(const Resources& resources, Path folder, uint64_t bytes)
    : fs_(resources.fs),
      folder_(std::move(folder)),
      map_(resources.memory.AllocateArray<uint32_t>(CeilDiv(bytes, kBlockBytes),
                                                    "the table's checksums")) {}

LearnedTableFile::LearnedTableFile(const Resources& resources, Path folder, uint64_t bytes,
                                   uint64_t checkpoint)
    : LearnedTableFile(resources, std::move(folder), bytes) {
  std::ranges::fill(map_, kSide);
  if (folder_.empty()) {
    for (auto& side : sides_) side = resources.scratch.Create(Access::kDirect);
    return;
  }
  if (checkpoint == 0) {
    fs_.CreateFolders(folder_);
    fs_.SyncFolder(FolderOf(folder_));
  } else {
    ReadMap(checkpoint);
  }
  RemoveMapsBut(checkpoint, checkpoint);
  for (size_t side = 0; side < sides_.size(); ++side) {
    sides_[side] = checkpoint == 0 ? fs_.Create(SidePath(side), Access::kDirect)
                                   : fs_.Reopen(SidePath(side), Access::kDirect);
  }
}

uint64_t LearnedTableFile::Verify(const Resources& resources, const Path& folder, uint64_t bytes,
                                  uint64_t checkpoint) {
  LearnedTableFile file(resources, folder, bytes);
  file.ReadMap(checkpoint);
  for (size_t side = 0; side < file.sides_.size(); ++side)
    file.sides_[side] = resources.fs.Open(file.SidePath(side), Access::kDirect);
  const Buffer buffer = resources.memory.Allocate(MiB(4), "a read buffer");
  const uint64_t total = file.blocks() * kBlockBytes;
  for (uint64_t done = 0; done < total; done += buffer.size()) {
    resources.monitor.CheckStop();
    resources.monitor.Report({"verifying the table", "bytes", done, total});
    file.Read(done / kBlockBytes, buffer.span().first(std::min(buffer.size(), total - done)));
  }
  return total;
}

Path LearnedTableFile::SidePath(size_t side) const {
  return folder_ / fmt::format("side-{}.bin", side);
}

void LearnedTableFile::ReadMap(uint64_t checkpoint) {
  const Path path = folder_ / MapName(checkpoint);
  if (fs_.KindOf(path) == PathKind::kMissing) {
    Fail(ErrorKind::kDamaged, "{}: is missing, and with it the table's checkpoint; restore a copy",
         path.string());
  }
  const auto file = fs_.Open(path, Access::kBuffered);
  const auto entries = std::as_writable_bytes(map_.span());
  uint64_t hash = 0;
  file->ReadExactly(0, entries);
  file->ReadExactly(entries.size(), std::as_writable_bytes(std::span(&hash, 1)));
  if (file->Size() != entries.size() + sizeof hash || hash != Hash(entries, checkpoint)) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: it fails its checksum; restore a copy",
         path.string());
  }
  checkpoint_ = checkpoint;
}

void LearnedTableFile::RemoveMapsBut(uint64_t kept, uint64_t also_kept) const {
  for (const std::string& name : fs_.List(folder_)) {
    const bool is_map = fnmatch("map-+([0-9])?(.sluice-partial)", name.c_str(), FNM_EXTMATCH) == 0;
    if (is_map && name != MapName(kept) && name != MapName(also_kept)) fs_.Remove(folder_ / name);
  }
}

void LearnedTableFile::Read(uint64_t first, std::span<std::byte> out) const {
  const auto read = [&](uint32_t side, Range run) {
    const auto part = out.subspan((run.begin - first) * kBlockBytes, run.size() * kBlockBytes);
    sides_[side]->ReadExactly(run.begin * kBlockBytes, part);
    for (uint64_t block = run.begin; block < run.end; ++block) {
      const uint32_t checksum = BlockChecksum(&out[(block - first) * kBlockBytes], block);
      if (((checksum ^ map_[block]) & ~kFlags) == 0) continue;
      Fail(ErrorKind::kDamaged,
           "{}: is damaged: the block at byte {} fails its checksum; restore a copy of the run",
           sides_[side]->path().string(), block * kBlockBytes);
    }
  };
  ForRuns(first, out.size() / kBlockBytes, [&](uint64_t b) { return map_[b] & kSide; }, read);
}

void LearnedTableFile::Write(uint64_t first, std::span<const std::byte> data) {
  const auto write = [&](uint32_t side, Range run) {
    for (uint64_t block = run.begin; block < run.end; ++block) {
      const uint32_t checksum = BlockChecksum(&data[(block - first) * kBlockBytes], block);
      map_[block] = (checksum & ~kFlags) | kFresh | side;
    }
    sides_[side]->WriteAt(run.begin * kBlockBytes, data.subspan((run.begin - first) * kBlockBytes,
                                                                run.size() * kBlockBytes));
  };
  try {
    // The previous checkpoint's blocks are about to go, so nothing may open it now.
    if (keeps_previous_.exchange(false)) RemoveMapsBut(checkpoint_, checkpoint_);
    ForRuns(
        first, data.size() / kBlockBytes, [&](uint64_t b) { return SideToWrite(map_[b]); }, write);
  } catch (...) {
    torn_ = true;
    throw;
  }
}

void LearnedTableFile::Save(uint64_t checkpoint) {
  if (folder_.empty() || checkpoint == checkpoint_) return;
  // After a failed flush the system may have dropped the data, and a second would not say so.
  if (torn_.exchange(true)) {
    Fail(ErrorKind::kSystem, "{}: a write has failed, so only its last checkpoint is whole",
         folder_.string());
  }
  for (const auto& side : sides_) side->Sync();
  for (uint32_t& entry : map_) entry &= ~kFresh;
  const uint64_t hash = Hash(std::as_bytes(map_.span()), checkpoint);
  StagedFile file(fs_, folder_ / MapName(checkpoint));
  file.Append(std::as_bytes(map_.span()));
  file.Append(std::as_bytes(std::span(&hash, 1)));
  file.Commit();
  RemoveMapsBut(checkpoint, std::exchange(checkpoint_, checkpoint));
  keeps_previous_ = true;
  torn_ = false;
}

void LearnedTableFile::Trim() {
  if (folder_.empty() || blocks() == 0) return;
  const uint32_t used = map_[0] & kSide;
  if (std::ranges::any_of(map_, [&](uint32_t entry) { return (entry & kFlags) != used; })) return;
  RemoveMapsBut(checkpoint_, checkpoint_);
  sides_[1 - used] = fs_.Create(SidePath(1 - used), Access::kDirect);
}

}  // namespace sluice
