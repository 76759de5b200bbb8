// A checkpoint holds only the latest epochs' figures, so that its cost does not grow with their
// number. The earlier ones are in history.jsonl, which only grows, and which is durable before any
// checkpoint counts on it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sluice/train.h"
#include "storage/format/sealed_json.h"

namespace sluice {

inline constexpr std::string_view kHistoryName = "history.jsonl";

// The start of history.jsonl that a checkpoint counts on. A kill may leave more after it.
struct HistoryMark {
  // The mark in a checkpoint's note, which has none if the file is not needed.
  static HistoryMark Of(const Json& note);
  void AddTo(Json& note) const;

  uint64_t epochs = 0;
  uint64_t bytes = 0;
  // The hash of the last line. Each line's is seeded by that of the line before.
  uint64_t hash = 0;
};

// Appends the epochs after `mark`, if enough have built up, and returns the new mark.
HistoryMark ExtendHistory(FileSystem& fs, const Path& run, std::span<const EpochReport> epochs,
                          HistoryMark mark);

// The epochs up to `mark`. Throws kDamaged unless the file starts as `mark` says.
std::vector<EpochReport> ReadHistory(FileSystem& fs, const Path& run, const HistoryMark& mark);

}  // namespace sluice
