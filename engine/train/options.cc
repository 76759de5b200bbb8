#include "engine/train/options.h"

#include <cmath>

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr uint32_t kMaxEpochs = 100'000;

void Check(bool ok, std::string_view flag, double value, std::string_view rule) {
  if (!ok || !std::isfinite(value)) {
    Fail(ErrorKind::kUsage, "{} is {}, but must be {}", flag, value, rule);
  }
}

}  // namespace

std::string_view Name(ModelKind /*kind*/) { return "sage"; }
std::string_view Name(Precision precision) {
  return precision == Precision::kFp32 ? "fp32" : "bf16";
}

void CheckFanout(std::span<const int> fanout) {
  if (fanout.empty() || fanout.size() > kMaxLayers) {
    Fail(ErrorKind::kUsage, "--fanout lists {} hops, but a model has 1 to {} layers", fanout.size(),
         kMaxLayers);
  }
  for (const int size : fanout) {
    Check(size > 0 || size == kAllNeighbours, "a hop of --fanout", size, "positive or \"all\"");
  }
}

void CheckBatchSize(uint32_t batch_size) {
  Check(batch_size > 0, "--batch-size", batch_size, "positive");
}

void CheckOptions(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  CheckFanout(model.fanout);
  CheckBatchSize(options.batch_size);
  Check(model.hidden > 0 && model.hidden <= kMaxFeatureColumns, "--hidden", model.hidden,
        fmt::format("from 1 to {}", kMaxFeatureColumns));
  Check(model.dropout >= 0 && model.dropout < 1, "--dropout", model.dropout,
        "at least 0 and below 1");
  Check(options.epochs > 0 && options.epochs <= kMaxEpochs, "--epochs", options.epochs,
        fmt::format("from 1 to {}", kMaxEpochs));
  Check(options.lr > 0, "--lr", options.lr, "positive");
  Check(options.weight_decay >= 0, "--weight-decay", options.weight_decay, "at least 0");
  Check(options.checkpoint_seconds >= 0, "--checkpoint-seconds", options.checkpoint_seconds,
        "at least 0");
  if (options.resume && (options.force || options.out.empty())) {
    Fail(ErrorKind::kUsage, "--resume continues the run in --out, so it needs that and no --force");
  }
}

ModelShape ShapeOf(const ModelOptions& model, uint32_t feature_dim, uint32_t classes) {
  return {.feature_dim = feature_dim,
          .hidden = model.hidden,
          .classes = classes,
          .layers = static_cast<uint32_t>(model.fanout.size())};
}

}  // namespace sluice
