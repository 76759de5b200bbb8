// How users' files are read. Whatever is left at its default is detected, and reported as a notice.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

enum class FileFormat {
  kAuto,
  kText,  // Delimited: CSV, TSV, or columns between runs of spaces.
  kParquet,
  kNpy,
  kSnap,
  kKonect,
  kMatrixMarket,
  kMetis,
  kLinqs,
};

std::string_view Name(FileFormat format);

struct ReadOptions {
  FileFormat format = FileFormat::kAuto;
  char separator = 0;  // A space stands for any run of spaces and tabs.
  std::optional<bool> header;
  std::optional<std::string> comments;  // The characters that start a comment line.
  std::optional<uint64_t> skip_lines;   // Above the header, or above the first row.
  char decimal = 0;                     // '.' or ','.
  std::string encoding;                 // A name that iconv knows, such as "windows-1252".
};

// What to do about input that cannot be stored as it is. Each use says which of these it takes.
enum class Remedy { kFail, kDrop, kKeep, kFill, kClamp, kFirst, kLast, kSum, kMin, kMax };

std::string_view Name(Remedy remedy);

struct Remedies {
  Remedy unknown_nodes = Remedy::kFail;       // kDrop the row, or kKeep the node without features.
  Remedy duplicate_nodes = Remedy::kFail;     // Keep the kFirst or kLast row.
  Remedy missing_values = Remedy::kFail;      // kFill features and weights that are not finite.
  Remedy overflow = Remedy::kFail;            // kClamp values that the feature type cannot hold.
  Remedy ragged_rows = Remedy::kFail;         // kDrop them, or kKeep the cells that they have.
  Remedy overlapping_splits = Remedy::kFail;  // Keep the kFirst or kLast of train, valid, test.
  Remedy duplicate_weights = Remedy::kFail;   // kSum, kMin or kMax for a repeated edge.
};

// One line of the data check: something in the input that a Remedy dealt with.
struct Finding {
  std::string problem;  // The name of its flag: "unknown-nodes".
  uint64_t count = 0;
  std::string example;  // The first, with its file and line.
};

}  // namespace sluice
