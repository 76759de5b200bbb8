// How users' files are read. Whatever is left at its default is detected, and reported as a notice.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sluice/names.h"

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
  kAdjacency,  // Each line is a node, and then the nodes that its edges go to.
};
constexpr auto NamesOf(FileFormat) {
  return std::array{"auto",   "text", "parquet", "npy",   "snap",
                    "konect", "mtx",  "metis",   "linqs", "adjlist"};
}

// Whether each row of an array is an edge, as in (E, 2), or each column, as in (2, E).
enum class EdgeAxis { kRows, kColumns };
constexpr auto NamesOf(EdgeAxis) { return std::array{"rows", "columns"}; }

struct ReadOptions {
  FileFormat format = FileFormat::kAuto;
  std::string separator;  // What divides cells. A space stands for any run of spaces and tabs.
  std::optional<bool> header;
  std::optional<std::string> comments;  // The characters that start a comment line.
  std::optional<uint64_t> skip_lines;   // The lines above the header, or above the first row.
  char decimal = 0;                     // The decimal mark, '.' or ','.
  std::string encoding;  // The text's encoding, by a name that ICU knows: "windows-1252".
  std::optional<EdgeAxis> edge_axis;  // Needed only where an array's shape does not say.
};

// What to do about input that cannot be stored as it is. Each use says which of these it takes.
enum class Remedy { kFail, kDrop, kKeep, kFill, kClamp, kFirst, kLast, kSum, kMin, kMax, kMerge };
constexpr auto NamesOf(Remedy) {
  return std::array{"fail", "drop", "keep", "fill", "clamp", "first",
                    "last", "sum",  "min",  "max",  "merge"};
}

struct Remedies {
  Remedy unknown_nodes = Remedy::kFail;       // kDrop the row, or kKeep the node without features.
  Remedy duplicate_nodes = Remedy::kFail;     // Keep the kFirst or kLast row.
  Remedy missing_values = Remedy::kFail;      // kFill features and weights that are not finite.
  Remedy overflow = Remedy::kFail;            // kClamp values that the feature type cannot hold.
  Remedy ragged_rows = Remedy::kFail;         // kDrop the rows, or kKeep the cells that they have.
  Remedy overlapping_splits = Remedy::kFail;  // Keep the kFirst or kLast of train, valid, test.
  Remedy duplicate_weights = Remedy::kFail;   // kSum, kMin or kMax for a repeated edge.
  Remedy mixed_spellings = Remedy::kFail;     // kMerge "Fraud" and "fraud", or kKeep them apart.
  // For a node of a multi-label split that has no row of labels: kDrop it from the split, or kKeep
  // it as a negative for every label.
  Remedy unlabelled_nodes = Remedy::kFail;
};

// One line of the data check: something in the input that a Remedy dealt with.
struct Finding {
  std::string problem;  // The name of the remedy's flag: "unknown-nodes".
  uint64_t count = 0;
  std::string example;  // The first case, with its file and line.
};

}  // namespace sluice
