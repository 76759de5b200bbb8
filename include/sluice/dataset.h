// Making, describing and checking data sets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

enum class FeatureType { kF32, kF16, kBf16 };
enum class LabelKind { kNone, kClass, kMultiLabel };
enum class Split { kTrain, kValid, kTest };

std::string_view Name(FeatureType type);
std::string_view Name(LabelKind kind);
std::string_view Name(Split split);

struct DatasetInfo {
  uint64_t nodes = 0;
  uint64_t edges = 0;  // Stored directed edges.
  bool undirected = false;
  uint64_t max_degree = 0;   // Of incoming edges.
  uint32_t feature_dim = 0;  // 0 if there are no features.
  FeatureType feature_type = FeatureType::kF32;
  LabelKind label_kind = LabelKind::kNone;
  uint32_t classes = 0;
  uint64_t train = 0;  // Nodes in each split.
  uint64_t valid = 0;
  uint64_t test = 0;
  uint64_t bytes = 0;  // On disk.
  int format_version = 0;
  std::string digest;  // Equal for data sets with equal contents.
};

struct ImportOptions {
  std::vector<std::filesystem::path> edges;
  bool undirected = false;                      // Store each edge in both directions.
  std::vector<std::filesystem::path> features;  // Their rows follow one another.
  FeatureType feature_type = FeatureType::kF32;
  std::filesystem::path labels;
  std::filesystem::path split;  // One table of node and split name, or:
  std::filesystem::path train;  // one list of nodes for each split.
  std::filesystem::path valid;
  std::filesystem::path test;
  bool force = false;    // Replace the data set that is there.
  bool dry_run = false;  // Check the options and headers, estimate, and write nothing.
};

struct GenerateOptions {
  double scale = 0.01;  // 1 is the size of ogbn-papers100M.
  uint32_t feature_dim = 128;
  FeatureType feature_type = FeatureType::kF32;
  uint64_t seed = 0;
  bool force = false;
  bool dry_run = false;
};

struct ImportReport {
  DatasetInfo info;              // After a dry run: estimates, and 0 for what is unknown.
  uint64_t duplicate_edges = 0;  // Dropped. Counted in stored directed edges.
  uint64_t self_loops = 0;       // Dropped.
  uint64_t scratch_bytes = 0;    // At the peak.
  uint64_t minimum_memory = 0;   // The smallest budget that would do.
};

struct VerifyReport {
  uint64_t files = 0;
  uint64_t bytes = 0;
};

}  // namespace sluice
