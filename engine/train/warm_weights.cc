#include "engine/train/warm_weights.h"

#include <algorithm>

#include "engine/node/label_scale.h"
#include "engine/run/train_run.h"
#include "engine/train/warm_columns.h"
#include "engine/train/warm_relations.h"
#include "storage/base/fail.h"
#include "storage/dataset/schema.h"

namespace sluice {
namespace {

constexpr uint64_t kMatchBytesPerColumn = 512;

bool Among(const std::vector<TensorId>& ids, TensorId id) {
  return std::ranges::find(ids, id) != ids.end();
}

// Whether the tensor has a row for each class.
bool IsByClass(const Model& model, TensorId id) {
  if (model.links()) return false;
  const Head head = model.head();
  return id == head.bias || Among(head.weights, id) || Among(head.readers, id);
}

// Any tensor but a matrix counts as one column.
size_t ColumnsOf(const TensorSpec& spec) { return spec.shape.size() == 2 ? spec.shape[1] : 1; }

class WeightCopier {
 public:
  WeightCopier(const TrainingJob& job, const LabelScale& scale, const Parameters& weights)
      : job_(job),
        scale_(scale),
        weights_(weights),
        run_(job.options().init_from),
        old_config_(ReadRunConfig(job.resources.fs, run_)),
        old_model_(old_config_.MakeModel()),
        old_(job.resources.memory, old_model_.tensors()),
        old_schema_(ReadRunSchema(job.resources, run_)),
        schema_(ReadSchema(job.resources, job.dataset)),
        inputs_(MatchInputs({old_config_, old_schema_.schema}, {job.config, schema_.schema})),
        classes_(MatchOutputs({old_config_, old_schema_.schema}, {job.config, schema_.schema})),
        relations_(MatchRelations({old_config_, old_schema_.schema}, {job.config, schema_.schema})),
        first_(job.model().InputTensors()) {
    ReadModel(job.resources.fs, run_, old_);
  }

  // Returns how many tensors it found.
  size_t Copy() const {
    size_t copied = 0;
    ToUserUnits(job_.model(), scale_, weights_);  // As a saved model is.
    for (TensorId id = 0; id < std::ssize(weights_.tensors()); ++id)
      copied += CopyTensor(id) ? 1 : 0;
    for (const InputTensor& tensor : first_) ShiftBias(tensor);
    FromUserUnits(job_.model(), scale_, weights_);
    return copied;
  }

  std::string Matches() const {
    std::string text;
    if (!first_.empty())
      text += fmt::format("; {} of {} input columns", inputs_.found(), inputs_.sources.size());
    if (job_.config.classes > 0)
      text += fmt::format("; {} of {} labels", classes_.found(), classes_.sources.size());
    return text;
  }

 private:
  // How a tensor is filled from the earlier run's.
  struct Transfer {
    const TensorSpec& from;
    ColumnMatch rows;
    ColumnMatch columns;
  };

  const TensorSpec* Earlier(TensorId id) const {
    const auto found =
        std::ranges::find(old_.tensors(), weights_.tensors()[id].name, &TensorSpec::name);
    return found == old_.tensors().end() ? nullptr : &*found;
  }

  std::optional<Transfer> TransferTo(TensorId id) const {
    const TensorSpec& to = weights_.tensors()[id];
    const TensorSpec* const from = Earlier(id);
    if (from == nullptr) return std::nullopt;
    const bool by_class = IsByClass(job_.model(), id);
    if (by_class != IsByClass(old_model_, static_cast<TensorId>(from - old_.tensors().data())))
      return std::nullopt;
    const size_t rows = to.floats.size() / ColumnsOf(to);
    if (!by_class && (from->floats.size() / ColumnsOf(*from) != rows ||
                      (to.shape.size() != 2 && from->shape != to.shape))) {
      return std::nullopt;
    }
    Transfer transfer{*from, by_class ? classes_ : ColumnMatch::Identity(rows)};
    if (std::ranges::find(first_, id, &InputTensor::weights) != first_.end()) {
      transfer.columns = inputs_;
    } else if (by_class && to.shape.size() == 2 && Among(job_.model().head().readers, id)) {
      transfer.columns = classes_;
    } else if (ColumnsOf(*from) == ColumnsOf(to)) {
      transfer.columns = ColumnMatch::Identity(ColumnsOf(to));
    }
    if (transfer.rows.found() == 0 || transfer.columns.found() == 0) return std::nullopt;
    return transfer;
  }

  const float* OldRow(const Transfer& transfer, size_t row) const {
    const size_t source = transfer.rows.sources[row].index;
    if (source == ColumnMatch::kNone) return nullptr;
    return &old_.values()[transfer.from.floats.begin + (source * ColumnsOf(transfer.from))];
  }

  // A new class keeps its random weights, but has no say in attention. A new column gets zeros. So
  // neither moves the other classes' logits.
  bool CopyTensor(TensorId id) const {
    float* const to = &weights_.values()[weights_.tensors()[id].floats.begin];
    if (id == job_.model().relations()) {
      const LinkShape shape = job_.model().link();
      const LinkShape old_shape = old_model_.link();
      const TensorSpec* const from = Earlier(id);
      if (from == nullptr || old_shape.decoder != shape.decoder || old_shape.dim != shape.dim)
        return false;
      const Transfer by_name{*from, relations_};
      for (size_t row = 0; row < shape.relation_rows(); ++row) {
        if (const float* const vector = OldRow(by_name, row))
          std::copy_n(vector, shape.dim, to + (row * shape.dim));
      }
      return true;
    }
    if (const std::optional<bool> copied = encoder_.Copy(id)) return *copied;
    const std::optional<Transfer> transfer = TransferTo(id);
    if (!transfer) return false;
    const std::vector<ColumnMatch::Source>& columns = transfer->columns.sources;
    const bool attends = job_.model().attends() && Among(job_.model().head().readers, id);
    for (size_t row = 0; row < transfer->rows.sources.size(); ++row) {
      const float* const from = OldRow(*transfer, row);
      if (from == nullptr && attends) to[row] = 0;
      if (from == nullptr) continue;
      std::ranges::transform(columns, to + (row * columns.size()), [&](const auto& source) {
        return source.index == ColumnMatch::kNone
                   ? 0.0F
                   : static_cast<float>(from[source.index] * source.factor);
      });
    }
    return true;
  }

  // The bias makes up for the move of the columns' means. That is exact where a node's edges weigh
  // 1 in all. A plain sum moves with the degree, for which the mean degree stands in.
  void ShiftBias(const InputTensor& tensor) const {
    if (tensor.aggregated && encoder_.has_bases()) return;  // No one bias suits every relation.
    const std::optional<Transfer> transfer = TransferTo(tensor.weights);
    if (!transfer) return;
    const DatasetInfo& info = job_.dataset.info();
    const bool sums =
        tensor.aggregated && job_.model().aggregation(0).rule == Aggregation::Rule::kSum;
    const double rows_added =
        sums ? 1 + (static_cast<double>(info.edges) / static_cast<double>(info.nodes)) : 1;
    float* const bias = &weights_.values()[weights_.tensors()[tensor.bias].floats.begin];
    for (size_t row = 0; row < transfer->rows.sources.size(); ++row) {
      const float* const from = OldRow(*transfer, row);
      if (from == nullptr) continue;
      double shift = 0;
      for (const ColumnMatch::Source& source : inputs_.sources)
        if (source.index != ColumnMatch::kNone) shift += from[source.index] * source.shift;
      bias[row] = static_cast<float>(bias[row] + (rows_added * shift));
    }
  }

  const TrainingJob& job_;
  const LabelScale& scale_;
  const Parameters& weights_;
  const Path& run_;
  RunConfig old_config_;
  Model old_model_;
  Parameters old_;
  HeldSchema old_schema_;
  HeldSchema schema_;
  ColumnMatch inputs_;
  ColumnMatch classes_;
  ColumnMatch relations_;
  WarmRelations encoder_{old_model_, old_, job_.model(), weights_, relations_, inputs_};
  std::vector<InputTensor> first_;
};

}  // namespace

// The earlier run is taken to be about as large as this one.
uint64_t WarmWeightsFootprint(const TrainingJob& job) {
  const uint64_t names = job.examples().NamesFootprint();
  return job.tensors().Footprint() + (2 * names) +
         (kMatchBytesPerColumn * (job.config.feature_dim + job.config.classes));
}

void WarmWeights(const TrainingJob& job, const LabelScale& scale, const Parameters& weights) {
  const Path& run = job.options().init_from;
  size_t copied = 0;
  std::string matches;
  if (!IsEmbedRun(job.resources.fs, run)) {
    if (job.options().target.empty() &&
        !ReadRunConfig(job.resources.fs, run).options.target.empty()) {
      Fail(ErrorKind::kUsage,
           "{}: was trained on a typed data set, and {} is not one; drop --init-from", run.string(),
           job.dataset.folder().string());
    }
    const Reservation memory = job.resources.memory.Reserve(
        kMatchBytesPerColumn * (job.config.feature_dim + job.config.classes), "a warm start");
    const WeightCopier copier(job, scale, weights);
    copied = copier.Copy();
    matches = copier.Matches();
  }
  if (copied == 0 && !job.config.learns()) {
    Fail(ErrorKind::kUsage,
         "{}: has no weights that fit this model; give the same model flags, or for its vectors "
         "--inputs learned or both",
         run.string());
  }
  if (weights.tensors().empty()) return;
  job.resources.monitor.Notice(fmt::format("{} of the model's {} tensors start from {}{}", copied,
                                           weights.tensors().size(), run.string(), matches));
}

}  // namespace sluice
