// For each request, a question has its key, a count, and that many nodes. The answer has their
// degrees and then their samples. All are varints, and ids are given by how far each is past the
// last.
#include "engine/sample/rank_adjacency.h"

#include <bit>

#include "net/rpc/packing.h"

namespace sluice {
namespace {

constexpr uint64_t kMostEdgeBytes = kMostIdVarintBytes + sizeof(float);

}  // namespace

struct RankAdjacency::PeerRequest {
  int from = 0;
  RandomKey key{0};
  Array<NodeId> nodes;
  Array<uint64_t> bounds;
  Array<uint64_t> sources;
  Array<float> weights;
};

// A question and an answer, each coming and going, and a PeerRequest. Each is rounded up to pages.
uint64_t RankAdjacency::Footprint(const HopBound& hop) {
  const uint64_t question = hop.destinations * kMostIdVarintBytes;
  const uint64_t answer = (hop.destinations * kMostVarintBytes) + (hop.drawn * kMostEdgeBytes);
  const uint64_t peer_request =
      (3 * hop.destinations * sizeof(uint64_t)) + (hop.drawn * (sizeof(uint64_t) + sizeof(float)));
  return (3 * ((2 * (question + answer)) + peer_request)) + KiB(64);
}

int RankAdjacency::OwnerOf(NodeId node) const {
  const uint32_t bucket = hashed_.BucketOf(node);
  return hashed_.Holds(bucket) ? channel_.rank() : static_cast<int>(bucket);
}

void RankAdjacency::Draw(std::span<SampleRequest> requests, const HopSpec& hop,
                         const MakeRoom& make_room) {
  std::vector<Payload> answers = Answer(channel_.Exchange(resources_.memory, Ask(requests)), hop);
  ReadAnswers(channel_.Exchange(resources_.memory, std::move(answers)), requests, hop, make_room);
}

std::vector<Payload> RankAdjacency::Ask(std::span<const SampleRequest> requests) const {
  const size_t ranks = channel_.size();
  std::vector counts(requests.size(), std::vector<uint64_t>(ranks));
  std::vector<uint64_t> bytes(ranks, 2 * kMostVarintBytes * requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    for (const NodeId node : requests[i].nodes) ++counts[i][OwnerOf(node)];
    for (size_t owner = 0; owner < ranks; ++owner)
      bytes[owner] += counts[i][owner] * kMostIdVarintBytes;
  }
  std::vector<Payload> questions;
  std::vector<Packer> packers;
  packers.reserve(ranks);
  for (const uint64_t most : bytes)
    packers.emplace_back(questions.emplace_back(Payload::Allocate(resources_.memory, most)).bytes);
  for (size_t i = 0; i < requests.size(); ++i) {
    for (size_t owner = 0; owner < ranks; ++owner) {
      packers[owner].Varint(requests[i].key.bits());
      packers[owner].Varint(counts[i][owner]);
    }
    std::vector<NodeId> last(ranks);
    for (const NodeId node : requests[i].nodes) {
      const int owner = OwnerOf(node);
      packers[owner].Varint(node - std::exchange(last[owner], node));
    }
  }
  for (size_t owner = 0; owner < ranks; ++owner) questions[owner].bytes = packers[owner].packed();
  return questions;
}

std::vector<RankAdjacency::PeerRequest> RankAdjacency::ReadQuestions(
    std::span<const Payload> questions) const {
  std::vector<PeerRequest> peer_requests;
  for (int from = 0; from < channel_.size(); ++from) {
    for (Unpacker question(questions[from].bytes); !question.empty();) {
      PeerRequest& peer_request =
          peer_requests.emplace_back(from, std::bit_cast<RandomKey>(question.Varint()));
      peer_request.nodes = resources_.memory.AllocateArray<NodeId>(question.Varint(), "sampling");
      peer_request.bounds =
          resources_.memory.AllocateArray<uint64_t>(2 * peer_request.nodes.size(), "sampling");
      NodeId last = 0;
      for (NodeId& node : peer_request.nodes) node = last = question.After(last, nodes_);
    }
  }
  return peer_requests;
}

std::vector<Payload> RankAdjacency::Answer(std::span<const Payload> questions, const HopSpec& hop) {
  BufferManager& memory = resources_.memory;
  std::vector<PeerRequest> peer_requests = ReadQuestions(questions);
  std::vector<SampleRequest> requests;
  requests.reserve(peer_requests.size());
  for (const PeerRequest& peer_request : peer_requests)
    requests.push_back({peer_request.key, peer_request.nodes.span(), peer_request.bounds.span()});
  held_.Draw(requests, hop, [&](size_t i) {
    const uint64_t drawn = requests[i].SampleSizes(hop.fanout);
    peer_requests[i].sources = memory.AllocateArray<uint64_t>(drawn, "sampling");
    peer_requests[i].weights =
        memory.AllocateArray<float>(hop.aggregation.weights ? drawn : 0, "sampling");
    requests[i].sources = peer_requests[i].sources.span();
    requests[i].weights = peer_requests[i].weights.data();
  });

  std::vector<Payload> answers(channel_.size());
  resources_.pool.ParallelFor(answers.size(), [&](size_t to, int) {
    const auto theirs =
        std::ranges::equal_range(peer_requests, static_cast<int>(to), {}, &PeerRequest::from);
    const auto some =
        std::span(requests).subspan(theirs.begin() - peer_requests.begin(), theirs.size());
    uint64_t bytes = 0;
    for (const SampleRequest& request : some)
      bytes +=
          (request.nodes.size() * kMostVarintBytes) + (request.sources.size() * kMostEdgeBytes);
    answers[to] = Payload::Allocate(memory, bytes);
    Packer answer(answers[to].bytes);
    for (const SampleRequest& request : some) {
      for (size_t node = 0; node < request.nodes.size(); ++node)
        answer.Varint(request.Degree(node));
      for (size_t node = 0, edge = 0; node < request.nodes.size(); ++node) {
        NodeId last = 0;
        for (const size_t end = edge + request.SampleSize(node, hop.fanout); edge < end; ++edge) {
          answer.Varint(request.sources[edge] - std::exchange(last, request.sources[edge]));
          if (hop.aggregation.weights) answer.Float(request.weights[edge]);
        }
      }
    }
    answers[to].bytes = answer.packed();
  });
  return answers;
}

void RankAdjacency::ReadAnswers(std::span<const Payload> answers, std::span<SampleRequest> requests,
                                const HopSpec& hop, const MakeRoom& make_room) const {
  std::vector<Unpacker> from;
  from.reserve(answers.size());
  for (const Payload& answer : answers) from.emplace_back(answer.bytes);
  for (size_t i = 0; i < requests.size(); ++i) {
    const SampleRequest& request = requests[i];
    for (size_t node = 0; node < request.nodes.size(); ++node) {
      request.bounds[2 * node] = 0;
      request.bounds[(2 * node) + 1] = from[OwnerOf(request.nodes[node])].Varint();
    }
    make_room(i);
    for (size_t node = 0, edge = 0; node < request.nodes.size(); ++node) {
      Unpacker& answer = from[OwnerOf(request.nodes[node])];
      NodeId last = 0;
      for (const size_t end = edge + request.SampleSize(node, hop.fanout); edge < end; ++edge) {
        request.sources[edge] = last = answer.After(last, nodes_);
        if (hop.aggregation.weights) request.weights[edge] = answer.Float();
      }
    }
  }
}

}  // namespace sluice
