// The vectors that a run keeps for its nodes: f32 rows in node order, which never change.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "net/ranks/channel.h"
#include "storage/dataset/graph.h"
#include "storage/dataset/saved_ids.h"
#include "storage/format/sealed_json.h"
#include "storage/table/learned_table.h"

namespace sluice {

// What users export and score: a link model's outputs, or what `embed` has learnt.
inline constexpr std::string_view kOutputVectors = "embeddings";
// The table's values, if they go through a model.
inline constexpr std::string_view kInputVectors = "inputs";

struct VectorsFile {
  std::unique_ptr<BlockFile> Open(const Resources& resources, const Path& run) const {
    return BlockFile::Open(resources, run / name, record);
  }

  std::string name;  // The file's kind, and a number that no other file of that kind has.
  uint32_t dim = 0;
  FileRecord record;
};

// A run's files of vectors, by kind.
using RunVectors = std::map<std::string, VectorsFile, std::less<>>;

Json ToJson(const RunVectors& vectors);
RunVectors ParseRunVectors(const Json& json);

// The working memory of each call below, besides any that its callback takes.
inline constexpr uint64_t kVectorsBytes = MiB(12);

using VectorSource = std::function<void(BlockFileWriter&)>;

VectorsFile SaveVectors(const Resources& resources, const Path& run, std::string_view kind,
                        uint64_t number, uint32_t dim, const VectorSource& write);
std::unique_ptr<BlockFile> ScratchVectors(const Resources& resources, const VectorSource& write);

// Removes the vectors of earlier epochs, and any that a kill has left.
void RemoveOtherVectors(FileSystem& fs, const Path& run, const RunVectors& kept);

// How a table holds the vectors of `nodes`: in `parts` matrices, whose rows are set side by side.
struct VectorLayout {
  // A matrix starts on a block of the table's file.
  static uint64_t MatrixRows(uint64_t nodes) { return RoundUp(nodes, 64); }

  uint64_t RowOf(uint32_t matrix, NodeId node) const { return (matrix * MatrixRows(nodes)) + node; }

  uint64_t nodes = 0;
  uint32_t parts = 1;
};

void ScaleToUnitLength(std::span<float> values);

// Whether `values` is all zeros, which is the vector of a node that has learnt nothing.
bool IsZero(std::span<const float> values);

// What stands for a row that training has never moved from its random start.
enum class UntrainedRows {
  kZero,
  kRandom,  // The random start, which a run of format 1 keeps so that it resumes unchanged.
};

// Hands `sink` the vectors in order, some at a time. Several parts are each scaled to length 1.
// Throws kDiverged for a value that is not finite.
void ScanVectors(const Resources& resources, LearnedTable& table, const VectorLayout& layout,
                 UntrainedRows untrained, const std::function<void(std::span<const float>)>& sink);

// Gives the other ranks scratch copies of rank 0's `file`.
void ShareVectors(const Resources& resources, Channel& ranks, std::unique_ptr<BlockFile>& file);

// A run keeps its nodes' ids, so that it can start another once its data set is gone.
inline constexpr std::string_view kIdsFolder = "ids";

void VerifyVectors(const Resources& resources, const Path& run, const RunVectors& vectors,
                   VerifyReport& report);

}  // namespace sluice
