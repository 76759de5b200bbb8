#include "engine/remote/batch_request.h"

#include "engine/batch/codec.h"
#include "engine/batch/typed_codec.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// A batch server is the only shard, and its loss is the feed's to deal with.
class OneServer final : public ShardLinks {
 public:
  explicit OneServer(Client& client) : client_(client) {}

  Client& Get(uint32_t /*shard*/, const std::stop_token& /*stop*/) override { return client_; }
  void Lose(uint32_t /*shard*/, const Error& error) override { throw error; }

 private:
  Client& client_;
};

// A hop that only fetches has one key for each node of the frontier, which is not sent. Returns
// whether the batch's last hop is such a one.
bool FindFrontier(BufferManager& memory, EdgeKeys edge_keys, Batch& batch) {
  const std::span<const uint64_t> keys = batch.input().keys.span();
  if (keys.size() != batch.input().destinations()) return false;
  batch.frontier = memory.AllocateArray<NodeId>(keys.size(), "sampled nodes");
  std::ranges::transform(keys, batch.frontier.begin(),
                         [&](uint64_t key) { return edge_keys.SourceOf(key); });
  return edge_keys.CountSources(keys) == keys.size();
}

TypedChoice TypedChoiceOf(const Graph& dataset, const BatchSpec& spec) {
  const auto name = [](const TaskTable& task) { return task.info.name; };
  const auto task = std::ranges::find(dataset.tasks(), spec.task->info.name, name);
  TypedChoice choice{.task = static_cast<uint32_t>(task - dataset.tasks().begin()),
                     .uniform = spec.typed->temporal == Temporal::kUniform};
  for (const std::vector<int>& hop : spec.typed->fanouts)
    choice.fanouts.insert(choice.fanouts.end(), hop.begin(), hop.end());
  return choice;
}

}  // namespace

BatchRequest::BatchRequest(const BatchSpec& wanted, Split split, uint64_t first,
                           const std::optional<PartChoice>& part)
    : spec(wanted),
      call{.split = static_cast<int>(split),
           .batch_size = wanted.batch_size,
           .shares = wanted.shares,
           .key = wanted.key.bits(),
           .part = part,
           .negatives = wanted.negatives,
           .all_nodes = wanted.seeds == nullptr},
      positions{first, wanted.batches()} {
  if (wanted.draws_by_step) call.mix = wanted.order == nullptr ? 0 : wanted.order->mix();
  for (const auto& [fanout, aggregation] : wanted.hops) {
    call.hops.push_back({fanout, static_cast<int>(aggregation.rule), aggregation.roots,
                         aggregation.weights, aggregation.relations > 0});
  }
}

void BatchRequest::Apply(const Setting& setting) {
  call.links = setting.links;
  call.takes_rows = setting.learned;
}

std::vector<Batch> BatchClient::Fetch(Client& client, const BatchRequest& request, Range positions,
                                      const std::stop_token& stop) const {
  OneServer link(client);
  RowFetcher fetcher(context, link);
  SampleCall call = request.call;
  call.by_source = !fetcher.sums();
  if (dataset.typed()) call.typed = TypedChoiceOf(dataset, request.spec);
  for (uint64_t position = positions.begin; position < positions.end; ++position)
    call.batches.push_back(request.spec.IndexAt(position));
  client.Begin(call);
  client.Send();
  const auto check = [&](bool sound) {
    if (!sound)
      Fail(ErrorKind::kNetwork, "server {}: it sent other batches", client.address().Text());
  };
  uint64_t count = 0;
  client.Read(std::as_writable_bytes(std::span(&count, 1)));
  check(count > 0 && count <= positions.size());

  BufferManager& memory = context.resources.memory;
  std::vector<Batch> batches(count);
  const auto is_wanted = [&](size_t i) {
    return batches[i].index == call.batches[i] &&
           batches[i].seeds.nodes.size() == request.spec.SeedCount(call.batches[i]);
  };
  if (dataset.typed()) {
    for (size_t i = 0; i < count; ++i) {
      batches[i] = ReadTypedBatch(dataset, request.spec, client, memory, plan.batch_bytes);
      check(is_wanted(i));
    }
    client.End();
    return batches;
  }
  const BatchCodec codec(
      dataset, request.spec,
      call.by_source ? BatchCodec::Form::kBySource : BatchCodec::Form::kByDestination);
  const EdgeKeys edge_keys(dataset.info().nodes);
  for (size_t i = 0; i < count; ++i) {
    Batch& batch = batches[i] = codec.Read(client, memory, plan.batch_bytes);
    BatchInput& input = batch.input();
    check(is_wanted(i) &&
          batch.Charge() + (input.destinations() * plan.input.row_bytes()) <= plan.batch_bytes);
    if (call.takes_rows) check(FindFrontier(memory, edge_keys, batch));
    input.AllocateSums(memory, plan.input);
    if (call.by_source) input.distinct_rows = edge_keys.CountSources(input.keys.span());
  }
  client.End();
  if (plan.input.dim > 0) fetcher.Fill(batches, call.part, stop);
  for (Batch& batch : batches) batch.input().DropEdges();
  return batches;
}

}  // namespace sluice
