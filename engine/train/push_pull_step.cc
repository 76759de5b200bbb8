#include "engine/train/push_pull_step.h"

#include <algorithm>
#include <cmath>

#include "engine/device/meta_device.h"
#include "engine/nn/batch_input.h"

namespace sluice {
namespace {

using Kind = Operation::Kind;

// MPI's own copies of what it is adding up.
constexpr uint64_t kCopiesInMpi = 2;

uint64_t FloatBytes(const Value& value) { return value.rows * value.width() * sizeof(float); }

}  // namespace

ColumnSplit::ColumnSplit(const Model& model, int rank, int ranks)
    : first_rank(rank == 0),
      columns(ShareOf(model.inputs(0), ranks, rank)),
      split(model.SplitTensors()) {
  const std::vector<TensorSpec>& specs = model.tensors().specs();
  for (size_t id = 0; id < specs.size(); ++id) {
    if (std::ranges::count(split, static_cast<TensorId>(id)) > 0) continue;
    if (shared.empty() || shared.back().end != specs[id].floats.begin)
      shared.push_back(specs[id].floats);
    shared.back().end = specs[id].floats.end;
    shared_floats += specs[id].floats.size();
  }
}

void ColumnSplit::KeepOwn(const Parameters& parameters) const {
  float* const values = parameters.values().data();
  for (size_t i = 0; !first_rank && i < shared.size(); ++i)
    std::fill(values + shared[i].begin, values + shared[i].end, 0.0F);
  for (const TensorId id : split) {
    const TensorSpec& spec = parameters.tensors()[id];
    for (uint64_t row = spec.floats.begin; row < spec.floats.end; row += spec.shape[1]) {
      std::fill(values + row, values + row + columns.begin, 0.0F);
      std::fill(values + row + columns.end, values + row + spec.shape[1], 0.0F);
    }
  }
}

// Each step keeps what its Push left for each rank. Only one at a time takes more than that.
PushPullStep::Footprint::Footprint(const TrainingJob& job, const ColumnSplit& split,
                                   std::span<const HopBound> hops, uint64_t under_way) {
  const Model& model = job.model();
  const Precision precision = job.options().precision;
  MetaDevice meta(job.devices.first());
  Accumulators layout = model.InputLayout(precision);
  layout.dim = split.columns.size();
  const ModelInput input = LargestInput(layout, hops, meta.nowhere());
  auto* const nowhere = reinterpret_cast<float*>(meta.nowhere());
  Tape first(meta, precision);
  const Scope scope = Scope(first, model.tensors(), nowhere, nowhere).SplitBy(split.columns);
  const Value logits = model.attends() ? model.PartialLogits(scope, input) : Value{};
  const std::vector<Value> partials = model.Partials(scope, input, logits);
  uint64_t travelling = BufferManager::Charge(FloatBytes(logits));
  std::vector<Value> sums;
  for (const Value& partial : partials) {
    travelling += BufferManager::Charge(FloatBytes(partial));
    sums.push_back(Value::Leaf(partial.rows, partial.width(), {meta.nowhere()}, true));
  }
  // A rank's gradients wait until the pass back reaches it.
  const uint64_t kept = meta.used() + travelling;
  Tape rest(meta, precision);
  const Value out = model.RunFrom({rest, model.tensors(), nowhere, nowhere}, sums, input, {});
  rest.Backward(out, out.floats());
  for (const Value& partial : partials) AddGradient(meta, partial, out.floats());
  first.Backward();

  const uint64_t ranks = job.ranks.size();
  device = (under_way * ((ranks * kept) + (2 * model.tensors().Footprint()))) + meta.peak() +
           job.task->Bounds(hops.front().destinations).loss_bytes;
  in_mpi = ranks == 1 ? 0
                      : kCopiesInMpi * under_way *
                            ((ranks * travelling) + (split.shared_floats * sizeof(float)));
  host = in_mpi +
         (under_way * ((ranks * travelling) + KiB(4) + ChargeFor<float>(split.shared_floats)));
}

PushPullStep::PushPullStep(const TrainingJob& job, const ColumnSplit& split, Learner& learner,
                           std::unique_ptr<Loader::Group> group, bool trains)
    : job_(job),
      split_(split),
      learner_(learner),
      device_(learner.device()),
      channel_(job.ranks.all()),
      group_(std::move(group)),
      logits_tape_(device_, job.options().precision),
      first_tape_(device_, job.options().precision),
      number_(Payload::Allocate(job.resources.memory, sizeof(double))) {
  for (const Batch& batch : group_->batches) inputs_.push_back(ModelInputOf(batch));
  if (std::cmp_less(channel_.rank(), group_->batches.size()))
    own_ = &group_->batches[channel_.rank()];
  const uint64_t floats = job.model().tensors().floats();
  weights_ = {reinterpret_cast<std::byte*>(learner.weights())};
  if (trains) {
    gradient_ = device_.Allocate(floats * sizeof(float), "the model");
    CopyFloats(device_, nullptr, gradient_.floats(), floats);
  }
  if (trains && job.options().staleness > 0) {
    weights_ = device_.Allocate(floats * sizeof(float), "the model");
    CopyFloats(device_, learner.weights(), weights_.floats(), floats);
  }
  number_.As<double>()[0] = own_ == nullptr ? 0 : job.task->LossWeight(*own_);
  if (job.model().attends()) SumLogits();
  PushPartials();
}

Scope PushPullStep::ScopeOn(Tape& tape) const {
  return {tape, job_.model().tensors(), weights_.floats(), gradient_.floats()};
}

PushPullStep::Partial PushPullStep::Download(const Value& value, int rank) const {
  Partial partial{value.WithoutValues(),
                  Payload::Allocate(job_.resources.memory, FloatBytes(value)), rank};
  device_.Read(partial.payload.bytes, value.columns.data);
  return partial;
}

DeviceBuffer PushPullStep::Upload(const Payload& payload) const {
  if (device_.on_host()) return {payload.bytes.data(), payload.owner};
  DeviceBuffer buffer = device_.Allocate(payload.bytes.size(), "activations");
  device_.Write(buffer.data, payload.bytes);
  return buffer;
}

void PushPullStep::ReadGradient(const Value& leaf, const Payload& to) const {
  device_.Read(to.bytes, GradientOf(device_, leaf).data);
}

// Attention's weights depend on all the columns, but its logits are linear in them.
void PushPullStep::SumLogits() {
  const Scope scope = ScopeOn(logits_tape_).SplitBy(split_.columns);
  std::vector<Operation> sums;
  for (const ModelInput& input : inputs_) {
    partial_logits_.push_back(Download(job_.model().PartialLogits(scope, input), 0));
    sums.push_back({Kind::kSumFloats, partial_logits_.back().payload});
  }
  channel_.Await(*channel_.Start(std::move(sums)));
  for (const auto& [value, payload, rank] : partial_logits_) {
    logits_.push_back(
        Value::Leaf(value.rows, value.width(), Upload(payload), gradient_.data != nullptr));
  }
}

void PushPullStep::PushPartials() {
  const Scope scope = ScopeOn(first_tape_).SplitBy(split_.columns);
  std::vector<Operation> sums = {{Kind::kSumDoubles, number_}};
  for (int rank = 0; std::cmp_less(rank, inputs_.size()); ++rank) {
    for (const Value& value :
         job_.model().Partials(scope, inputs_[rank], logits_.empty() ? Value{} : logits_[rank])) {
      sums.push_back(
          {Kind::kSumFloatsAt, partials_.emplace_back(Download(value, rank)).payload, rank});
    }
  }
  transfer_ = channel_.Start(std::move(sums));
}

std::vector<Value> PushPullStep::OwnSums() const {
  std::vector<Value> sums;
  for (const auto& [value, payload, rank] : partials_) {
    if (rank != channel_.rank()) continue;
    sums.push_back(
        Value::Leaf(value.rows, value.width(), Upload(payload), gradient_.data != nullptr));
  }
  return sums;
}

Array<float> PushPullStep::Outputs() {
  channel_.Await(*transfer_);
  if (own_ == nullptr) return {};
  Tape tape(device_, job_.options().precision);
  return sluice::Download(
      device_, job_.resources.memory,
      job_.model().RunFrom(ScopeOn(tape), OwnSums(), inputs_[channel_.rank()], {}));
}

void PushPullStep::Finish(const RunKeys& keys, uint64_t epoch) {
  channel_.Await(*transfer_);
  loss_.weight = std::exchange(number_.As<double>()[0], 0);
  if (loss_.weight == 0) return;
  std::vector<Value> sums = OwnSums();
  if (own_ != nullptr) {
    Tape tape(device_, job_.options().precision);
    const Dropout dropout{job_.options().model.dropout, keys.Dropout(epoch, own_->index)};
    const Scope scope = ScopeOn(tape);
    LossLog log(device_);
    job_.task->Backpropagate(scope,
                             job_.model().RunFrom(scope, sums, inputs_[channel_.rank()], dropout),
                             *own_, loss_.weight, log);
    number_.As<double>()[0] = log.Take().front();
  }
  std::vector<Operation> gradients;
  const Value* sum = sums.data();
  for (const auto& [value, payload, rank] : partials_) {
    if (rank == channel_.rank()) ReadGradient(*sum++, payload);
    gradients.push_back({Kind::kBroadcast, payload, rank});
  }
  transfer_ = channel_.Start(std::move(gradients));
}

void PushPullStep::Pull() {
  if (loss_.weight == 0) return;
  channel_.Await(*transfer_);
  for (const Partial& partial : std::exchange(partials_, {}))
    SetGradient(partial.value, Upload(partial.payload));
  first_tape_.Backward();
  if (!logits_.empty()) {
    std::vector<Operation> sums;
    for (size_t i = 0; i < logits_.size(); ++i) {
      ReadGradient(std::exchange(logits_[i], {}), partial_logits_[i].payload);
      sums.push_back({Kind::kSumFloats, partial_logits_[i].payload});
    }
    channel_.Await(*channel_.Start(std::move(sums)));
    for (const Partial& partial : std::exchange(partial_logits_, {}))
      SetGradient(partial.value, Upload(partial.payload));
    logits_tape_.Backward();
  }

  shared_gradient_ = Payload::Allocate(job_.resources.memory, split_.shared_floats * sizeof(float));
  std::span<std::byte> rest = shared_gradient_.bytes;
  for (const Range floats : split_.shared) {
    device_.Read(rest.first(floats.size() * sizeof(float)), gradient_.floats() + floats.begin);
    rest = rest.subspan(floats.size() * sizeof(float));
  }
  transfer_ = channel_.Start({{Kind::kSumFloats, shared_gradient_}, {Kind::kSumDoubles, number_}});
}

StepLoss PushPullStep::Update() {
  if (loss_.weight == 0) return loss_;
  channel_.Await(*transfer_);
  loss_.sum = number_.As<double>()[0];
  if (!std::isfinite(loss_.sum)) job_.FailDiverged();
  CopyFloats(device_, gradient_.floats(), learner_.gradient(), job_.model().tensors().floats());
  std::span<const std::byte> rest = shared_gradient_.bytes;
  for (const Range floats : split_.shared) {
    device_.Write(learner_.gradient() + floats.begin, rest.first(floats.size() * sizeof(float)));
    rest = rest.subspan(floats.size() * sizeof(float));
  }
  learner_.Step(job_.options().lr, job_.options().weight_decay);
  return loss_;
}

}  // namespace sluice
