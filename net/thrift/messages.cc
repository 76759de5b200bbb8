#include "net/thrift/messages.h"

#include <thrift/protocol/TBinaryProtocol.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace sluice {
namespace {

using apache::thrift::protocol::TBinaryProtocol;
using apache::thrift::transport::TMemoryBuffer;

constexpr int32_t kMostStringBytes = 4096;
// The kinds of error, in the order of wire::Reason.
constexpr std::array kReasons = {ErrorKind::kUsage,  ErrorKind::kInput,  ErrorKind::kDamaged,
                                 ErrorKind::kBudget, ErrorKind::kSystem, ErrorKind::kNetwork};

// Thrift stores any number in an enum, and reading that as the enum is undefined.
template <typename Enum>
uint32_t NumberIn(const Enum& value) {
  return std::bit_cast<uint32_t>(value);
}

template <typename Message>
void SetPart(const std::optional<PartChoice>& choice, Message& message) {
  if (!choice) return;
  wire::Part part;
  part.index = static_cast<int32_t>(choice->part);
  part.halo_limit = static_cast<int64_t>(choice->halo_limit);
  message.__set_part(part);
}

template <typename Message>
std::optional<PartChoice> PartIn(const Message& message) {
  if (!message.__isset.part) return std::nullopt;
  return PartChoice{static_cast<uint32_t>(message.part.index),
                    static_cast<uint64_t>(message.part.halo_limit)};
}

Mailbox::Protocol Over(const std::shared_ptr<TMemoryBuffer>& buffer) {
  return std::make_shared<TBinaryProtocol>(buffer, kMostStringBytes, kMostBatchesInCall,
                                           /*strict_read=*/true, /*strict_write=*/true);
}

}  // namespace

wire::Welcome ToWire(const Welcome& welcome) {
  wire::Welcome out;
  out.protocol = wire::Protocol::VERSION;
  out.role = static_cast<wire::Role::type>(welcome.role);
  out.shard = static_cast<int32_t>(welcome.shard);
  out.shards = static_cast<int32_t>(welcome.shards);
  out.most_request_bytes = static_cast<int64_t>(welcome.most_request_bytes);
  out.in_memory = welcome.in_memory;
  out.holds_parts = welcome.hold == Hold::kParts;
  return out;
}

Welcome FromWire(const wire::Welcome& welcome) {
  return {.role = static_cast<Role>(std::min<uint32_t>(NumberIn(welcome.role), wire::Role::TABLE)),
          .shard = static_cast<uint32_t>(welcome.shard),
          .shards = static_cast<uint32_t>(welcome.shards),
          .most_request_bytes = static_cast<uint64_t>(welcome.most_request_bytes),
          .in_memory = welcome.in_memory,
          .hold = welcome.holds_parts ? Hold::kParts : Hold::kGraph};
}

wire::Rows ToWire(const RowsCall& call) {
  wire::Rows out;
  out.sums = call.sums;
  out.request_bytes = static_cast<int64_t>(call.request_bytes);
  out.narrow = call.narrow;
  out.weighted = call.weighted;
  SetPart(call.part, out);
  return out;
}

RowsCall FromWire(const wire::Rows& call) {
  return {call.sums, static_cast<uint64_t>(call.request_bytes), call.narrow, call.weighted,
          PartIn(call)};
}

wire::Sample ToWire(const SampleCall& call) {
  wire::Sample out;
  out.split = call.split;
  out.batch_size = static_cast<int32_t>(call.batch_size);
  out.shares = static_cast<int32_t>(call.shares);
  for (const HopChoice& choice : call.hops) {
    wire::Hop& hop = out.hops.emplace_back();
    hop.fanout = choice.fanout;
    hop.rule = choice.rule;
    hop.roots = choice.roots;
    hop.weights = choice.weights;
    if (choice.relations) hop.__set_relations(true);
  }
  out.key = static_cast<int64_t>(call.key);
  SetPart(call.part, out);
  out.batches.assign(call.batches.begin(), call.batches.end());
  out.by_source = call.by_source;
  out.all_nodes = call.all_nodes;
  out.takes_rows = call.takes_rows;
  if (call.mix) {
    wire::Mix mix;
    mix.parts = static_cast<int32_t>(*call.mix);
    mix.shares = std::exchange(out.shares, 0);
    out.__set_mix(mix);
  }
  if (call.typed) {
    wire::Typed typed;
    typed.task = static_cast<int32_t>(call.typed->task);
    typed.fanouts = call.typed->fanouts;
    typed.uniform = call.typed->uniform;
    out.__set_typed(typed);
  }
  if (call.links) {
    wire::Links links;
    links.valid_share = call.links->valid_share;
    links.test_share = call.links->test_share;
    links.seed = static_cast<int64_t>(call.links->seed);
    const auto negatives = static_cast<int32_t>(call.negatives);
    call.links->format_1 ? links.__set_negatives(negatives)
                         : links.__set_negatives_by_ids(negatives);
    out.__set_links(links);
  }
  return out;
}

SampleCall FromWire(const wire::Sample& call) {
  SampleCall out{.split = call.split,
                 .batch_size = static_cast<uint32_t>(call.batch_size),
                 .shares = static_cast<uint32_t>(call.shares),
                 .key = static_cast<uint64_t>(call.key),
                 .part = PartIn(call),
                 .batches = {call.batches.begin(), call.batches.end()},
                 .by_source = call.by_source,
                 .all_nodes = call.all_nodes,
                 .takes_rows = call.takes_rows};
  if (call.__isset.mix) {
    out.mix = static_cast<uint32_t>(call.mix.parts);
    out.shares = static_cast<uint32_t>(call.mix.shares);
  }
  if (call.__isset.typed)
    out.typed = {static_cast<uint32_t>(call.typed.task), call.typed.fanouts, call.typed.uniform};
  if (call.__isset.links) {
    const wire::Links& links = call.links;
    const bool format_1 = !links.__isset.negatives_by_ids;
    out.links = {links.valid_share, links.test_share, static_cast<uint64_t>(links.seed), format_1};
    out.negatives = static_cast<uint32_t>(format_1 ? links.negatives : links.negatives_by_ids);
  }
  for (const wire::Hop& hop : call.hops)
    out.hops.push_back({hop.fanout, hop.rule, hop.roots, hop.weights, hop.relations});
  return out;
}

wire::Table ToWire(const TableCall& call) {
  wire::Table out;
  out.action = static_cast<wire::Action::type>(call.action);
  out.session = static_cast<int64_t>(call.session);
  out.id = call.id;
  out.shape.rows = static_cast<int64_t>(call.shape.rows);
  out.shape.dim = static_cast<int32_t>(call.shape.dim);
  out.shape.optimiser = static_cast<int32_t>(call.shape.optimiser);
  out.shape.random_rows = static_cast<int64_t>(call.shape.random_rows);
  out.shape.bound = call.shape.bound;
  out.shape.key = static_cast<int64_t>(call.shape.key);
  out.checkpoint = static_cast<int64_t>(call.checkpoint);
  out.rows = static_cast<int64_t>(call.rows);
  out.writer = static_cast<int32_t>(call.writer);
  out.sequence = static_cast<int64_t>(call.sequence);
  return out;
}

TableCall FromWire(const wire::Table& call) {
  return {.action = static_cast<TableCall::Action>(NumberIn(call.action)),
          .session = static_cast<uint64_t>(call.session),
          .id = call.id,
          .shape = {.rows = static_cast<uint64_t>(call.shape.rows),
                    .dim = static_cast<uint32_t>(call.shape.dim),
                    .optimiser = static_cast<Optimiser>(call.shape.optimiser),
                    .random_rows = static_cast<uint64_t>(call.shape.random_rows),
                    .bound = static_cast<float>(call.shape.bound),
                    .key = static_cast<uint64_t>(call.shape.key)},
          .checkpoint = static_cast<uint64_t>(call.checkpoint),
          .rows = static_cast<uint64_t>(call.rows),
          .writer = static_cast<uint32_t>(call.writer),
          .sequence = static_cast<uint64_t>(call.sequence)};
}

wire::Refusal ToWire(const Error& error) {
  wire::Refusal out;
  const auto* const found = std::ranges::find(kReasons, error.kind());
  out.reason = found == kReasons.end() ? wire::Reason::BUSY
                                       : static_cast<wire::Reason::type>(found - kReasons.begin());
  out.message = std::string_view(error.what()).substr(0, kMostStringBytes);
  return out;
}

Error FromWire(const wire::Refusal& refusal) {
  return {kReasons.at(std::min<size_t>(NumberIn(refusal.reason), kReasons.size() - 1)),
          refusal.message};
}

Mailbox::Mailbox()
    : in_buffer_(std::make_shared<TMemoryBuffer>()),
      out_buffer_(std::make_shared<TMemoryBuffer>()),
      in_(Over(in_buffer_)),
      out_(Over(out_buffer_)) {}

void Mailbox::Receive(Link& link) {
  received_ = link.ReadMessage();
  in_buffer_->resetBuffer(reinterpret_cast<uint8_t*>(received_.data()), received_.size());
}

void Mailbox::Post(Link& link) {
  uint8_t* data = nullptr;
  uint32_t size = 0;
  out_buffer_->getBuffer(&data, &size);
  link.WriteMessage({reinterpret_cast<const std::byte*>(data), size});
  out_buffer_->resetBuffer();
}

}  // namespace sluice
