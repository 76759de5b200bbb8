#include "engine/remote/batch_request.h"

#include "engine/batch/codec.h"
#include "engine/rows/last_hop.h"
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

// A hop that only fetches has one key for each of them. Returns whether it does.
bool FindInputNodes(BufferManager& memory, EdgeKeys edge_keys, SampledBatch& sample) {
  if (sample.key_count != sample.normalisers.size()) return false;
  sample.frontier = memory.AllocateArray<NodeId>(sample.key_count, "sampled nodes");
  std::ranges::transform(sample.keys(), sample.frontier.begin(),
                         [&](uint64_t key) { return edge_keys.SourceOf(key); });
  return edge_keys.CountSources(sample.keys()) == sample.key_count;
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
  for (const auto& [fanout, aggregation] : wanted.hops) {
    call.hops.push_back(
        {fanout, static_cast<int>(aggregation.rule), aggregation.roots, aggregation.weights});
  }
}

void BatchRequest::Apply(const Setting& setting) {
  call.links = setting.links;
  call.takes_rows = setting.learned;
}

std::vector<Batch> BatchClient::Fetch(Client& client, const BatchRequest& order, Range positions,
                                      const std::stop_token& stop) const {
  OneServer link(client);
  RowFetcher fetcher(context, link);
  SampleCall call = order.call;
  call.by_source = !fetcher.sums();
  for (uint64_t position = positions.begin; position < positions.end; ++position)
    call.batches.push_back(order.spec.IndexAt(position));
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
  const BatchCodec codec(
      dataset, order.spec,
      call.by_source ? BatchCodec::Form::kBySource : BatchCodec::Form::kByDestination);
  std::vector<Batch> batches(count);
  std::vector<RowRequest> requests;
  for (size_t i = 0; i < count; ++i) {
    const SampledBatch& sample = batches[i].sample = codec.Read(client, memory, plan.most_claimed);
    check(sample.index == call.batches[i] &&
          sample.seeds.size() == order.spec.SeedCount(sample.index) &&
          sample.Charge() + (sample.normalisers.size() * plan.input.row_bytes()) <=
              plan.most_claimed);
    if (call.takes_rows)
      check(FindInputNodes(memory, EdgeKeys(dataset.info().nodes), batches[i].sample));
    AllocateInput(memory, plan.input, batches[i]);
    if (!call.by_source) continue;
    requests.push_back(RequestFor(batches[i], sample.keys(), sample.edge_weights));
    batches[i].input_rows = EdgeKeys(dataset.info().nodes).CountSources(sample.keys());
  }
  client.End();
  if (plan.input.dim > 0) fetcher.Fill(batches, requests, call.part, stop);
  for (Batch& batch : batches) DropLastHop(batch.sample);
  return batches;
}

}  // namespace sluice
