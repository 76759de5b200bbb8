#include "net/ranks/channel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "net/ranks/ranks.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

using Kind = Operation::Kind;

constexpr uint64_t kPieceBytes = Channel::kFootprint / 4;

Payload CopyOf(std::span<const std::byte> bytes) {
  auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {*copy, copy};
}

class Done final : public Transfer {
 public:
  void Wait() override {}
};

class LoneChannel final : public Channel {
 public:
  LoneChannel() : Channel(0, 1) {}

 private:
  std::unique_ptr<Transfer> Post(std::vector<Operation> /*operations*/) override {
    return std::make_unique<Done>();
  }
};

class LoneRank final : public Ranks {
 public:
  Channel& channel(Purpose purpose) override { return channels_.at(static_cast<size_t>(purpose)); }
  std::stop_token failed() const override { return {}; }
  void CheckPeers() const override {}
  void Announce(const Error& /*error*/) override {}
  bool Depart() override { return true; }

 private:
  std::array<LoneChannel, kPurposes> channels_;
};

}  // namespace

std::unique_ptr<Ranks> Ranks::Alone() { return std::make_unique<LoneRank>(); }

Payload Payload::Allocate(BufferManager& memory, uint64_t bytes) {
  auto buffer = std::make_shared<Buffer>(memory.Allocate(bytes, "a message between ranks"));
  return {buffer->span(), buffer};
}

std::unique_ptr<Transfer> Channel::Start(std::vector<Operation> operations) {
  if (size_ == 1) return std::make_unique<Done>();
  for (const auto& [kind, payload, peer] : operations) {
    if (kind == Kind::kSumFloats || kind == Kind::kSumDoubles || kind == Kind::kLeast) {
      bytes_ += 2 * payload.bytes.size() * (size_ - 1) / size_;
    } else if (kind != Kind::kReceive && peer != rank_) {
      bytes_ += payload.bytes.size();
    }
  }
  return Post(std::move(operations));
}

void Channel::Await(Transfer& transfer) {
  const Stopwatch watch;
  transfer.Wait();
  if (size_ > 1) wait_seconds_ += watch.Seconds();
}

void Channel::InPieces(Kind kind, std::span<std::byte> bytes, int peer) {
  while (size_ > 1 && !bytes.empty()) {
    const Payload piece = CopyOf(bytes.first(std::min<uint64_t>(bytes.size(), kPieceBytes)));
    Await(*Start({{kind, piece, peer}}));
    // What did not change is not written, so that other threads may be reading it.
    if (kind != Kind::kBroadcast || peer != rank_) std::ranges::copy(piece.bytes, bytes.begin());
    bytes = bytes.subspan(piece.bytes.size());
  }
}

void Channel::Sum(std::span<float> values) {
  InPieces(Kind::kSumFloats, std::as_writable_bytes(values));
}

void Channel::Sum(std::span<double> values) {
  InPieces(Kind::kSumDoubles, std::as_writable_bytes(values));
}

uint64_t Channel::Least(uint64_t value) {
  InPieces(Kind::kLeast, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void Channel::Broadcast(std::span<std::byte> bytes, int from) {
  InPieces(Kind::kBroadcast, bytes, from);
}

std::string Channel::Broadcast(std::string text, int from) {
  text.resize(Least(rank_ == from ? text.size() : UINT64_MAX));
  Broadcast(std::as_writable_bytes(std::span(text)), from);
  return text;
}

std::vector<Payload> Channel::Exchange(BufferManager& memory, std::vector<Payload> out) {
  std::vector<Payload> in(size_);
  in[rank_] = std::move(out[rank_]);
  const auto swap = [&](const std::vector<Payload>& to, const std::vector<Payload>& from) {
    std::vector<Operation> operations;
    for (int step = 1; step < size_; ++step) {
      const int before = (rank_ + size_ - step) % size_;
      const int after = (rank_ + step) % size_;
      operations.push_back({Kind::kReceive, from[before], before});
      operations.push_back({Kind::kSend, to[after], after});
    }
    Await(*Start(std::move(operations)));
  };
  std::vector<Payload> sizes_out;
  std::vector<Payload> sizes_in;
  for (const Payload& payload : out) {
    const std::array<uint64_t, 1> size = {payload.bytes.size()};
    sizes_out.push_back(CopyOf(std::as_bytes(std::span(size))));
    sizes_in.push_back(CopyOf(std::as_bytes(std::span(size))));
  }
  swap(sizes_out, sizes_in);
  for (int peer = 0; peer < size_; ++peer) {
    if (peer != rank_) in[peer] = Payload::Allocate(memory, sizes_in[peer].As<uint64_t>()[0]);
  }
  swap(out, in);
  return in;
}

}  // namespace sluice
