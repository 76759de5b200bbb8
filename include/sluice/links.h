// The options and counts of training on links.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "sluice/formats.h"
#include "sluice/names.h"

namespace sluice {

// The score of a link from s to d, with the relation's vector r.
enum class Decoder {
  kAuto,      // kDistMult if edges have relations, and else kDot.
  kDot,       // s . d
  kDistMult,  // (s * r) . d
  kComplEx,   // The real part of (s * r) . conj(d). A vector's second half is its imaginary parts.
  kTransE,    // -|s + r - d|^2
};
constexpr auto NamesOf(Decoder) {
  return std::array{"auto", "dot", "distmult", "complex", "transe"};
}

// What decides the split that a link falls in, under LinkOptions::split_ratio.
enum class SplitBy {
  kIds,          // The users' ids of its ends, so it keeps its split when it is imported again.
  kNodeNumbers,  // Its ends' numbers. Runs of format 1 keep this, and their other rules for links.
};
constexpr auto NamesOf(SplitBy) { return std::array{"ids", "node-numbers"}; }

// How a link is set against its negatives.
enum class RankingLoss {
  kSoftmax,  // The cross-entropy of the link among them.
  kBpr,      // The mean over them of -log sigmoid(the link's score - the negative's).
};
constexpr auto NamesOf(RankingLoss) { return std::array{"softmax", "bpr"}; }

// The ends of a link that negatives stand in for, and that are ranked.
enum class Corrupt { kBoth, kDst };
constexpr auto NamesOf(Corrupt) { return std::array{"both", "dst"}; }

enum class NegativesBy {
  kUniform,
  kPopularity,  // In proportion to the training links into a node. The softmax corrects for that.
};
constexpr auto NamesOf(NegativesBy) { return std::array{"uniform", "popularity"}; }

// The options of Task::kLink. Files of links have the columns src and dst, and a relation if edges
// have those.
struct LinkOptions {
  Decoder decoder = Decoder::kAuto;
  uint32_t negatives = 1000;  // Nodes that each rank's share of a batch is told apart from.
  // The weight of the N3 penalty on the vectors of a batch's links; with ModelKind::kLightGcn, of
  // half the squares of the learned vectors of its links and negatives.
  double regularise = 0;

  // What is held out: these files; or these shares for train, valid and test, drawn by the seed; or
  // the data set's own valid and test triples; or else 0.9, 0.05 and 0.05.
  std::filesystem::path valid;
  std::filesystem::path test;
  std::vector<double> split_ratio;

  // Files of negatives. A link is ranked against the negatives with its src and relation, or with
  // `shared_negatives` against them all. Without a file, each of its ends is ranked against all
  // nodes.
  std::filesystem::path valid_negatives;
  std::filesystem::path test_negatives;
  bool shared_negatives = false;
  uint64_t eval_links = 100'000;  // The most links of a split to rank against all nodes. 0: all.
  uint32_t hits = 10;             // The K of hits@K, recall@K and ndcg@K.
  ReadOptions read;
  SplitBy split_by = SplitBy::kIds;  // A resumed run keeps its own, whatever this says.

  RankingLoss loss = RankingLoss::kSoftmax;
  // If above 0, the loss takes the cosines of the model's vectors, divided by this.
  double temperature = 0;
  // With a temperature, the vectors that are scored and kept have their own lengths to this power.
  // A length tells of a node's popularity, which a cosine loses.
  double length_power = 0;
  Corrupt corrupt = Corrupt::kBoth;
  // How many of a batch's links share one draw of `negatives`. 0: all of them.
  uint32_t links_per_draw = 0;
  // The next two members need Corrupt::kDst.
  NegativesBy negatives_by = NegativesBy::kUniform;
  std::filesystem::path candidates;  // A list of the only nodes that are negatives and rivals.

  // The next two members are for a link task of a typed data set, and each names one of its types.
  // That type's learned vectors start as a column of vectors in its table: "items", or
  // "items.embedding" if the table has several.
  std::string given;
  // That type's vectors from `given` or TrainOptions::init_from do not train. Its new nodes do.
  std::string freeze;
};

// The links in each split. An undirected edge is one link.
struct LinkCounts {
  uint64_t train = 0;
  uint64_t valid = 0;
  uint64_t test = 0;
  // Stored edges that join a held-out link's ends, and carry no messages.
  uint64_t hidden_edges = 0;
  // For a typed data set's task: the held-out links with an end that no training link has; or with
  // times, whose destination had no earlier link. The scores count them as misses.
  uint64_t unseen_valid = 0;
  uint64_t unseen_test = 0;
};

}  // namespace sluice
