#include "engine/nn/node_loss.h"

#include <span>

#include "storage/dataset/graph.h"

namespace sluice {
namespace {

static_assert(kUnlabelled < 0, "portable::CrossEntropy knows an unlabelled node by that");

// The loss's array with an entry for each column, if any: a ColumnScale for real labels, and else a
// class weight.
std::span<const std::byte> ColumnBytes(const Objective& objective) {
  return objective.kind == LabelKind::kReal ? std::as_bytes(std::span(objective.scale))
                                            : std::as_bytes(std::span(objective.class_weights));
}

// The floats of working space for each node.
uint64_t TermsOf(const Objective& objective) {
  return objective.kind == LabelKind::kMultiLabel ? objective.classes : 0;
}

// A copy of `bytes` on the device. The copy has no data if `bytes` is empty.
DeviceBuffer Uploaded(Device& device, std::span<const std::byte> bytes) {
  if (bytes.empty()) return {};
  DeviceBuffer buffer = device.Allocate(bytes.size(), "the loss");
  device.Write(buffer.data, bytes);
  return buffer;
}

// Logs the sum of the nodes' losses, and replaces `out` by the gradient of `scale` times that.
void RunLoss(Device& device, const Value& out, const Objective& objective, const Labels& labels,
             float scale, LossLog& log) {
  const DeviceBuffer stored = Uploaded(device, labels.bytes());
  const DeviceBuffer by_column = Uploaded(device, ColumnBytes(objective));
  const size_t terms = TermsOf(objective);
  // The losses, and then the rows of working space.
  const DeviceBuffer space = device.Allocate(out.rows * (1 + terms) * sizeof(float), "the loss");
  const portable::NodeOutputs outputs{out.rows, out.width(), scale, out.floats(), space.floats()};
  switch (objective.kind) {
    case LabelKind::kClass:
      device.Run(portable::CrossEntropy{outputs, reinterpret_cast<const int32_t*>(stored.data),
                                        by_column.floats()});
      break;
    case LabelKind::kMultiLabel:
      device.Run(portable::BinaryCrossEntropy{outputs,
                                              reinterpret_cast<const uint8_t*>(stored.data),
                                              by_column.floats(),
                                              {space.floats() + out.rows, terms}});
      break;
    case LabelKind::kReal: {
      const portable::RealLabels reals{
          stored.floats(), reinterpret_cast<const portable::ColumnScale*>(by_column.data)};
      if (objective.absolute) {
        device.Run(portable::AbsoluteError{outputs, reals});
      } else {
        device.Run(portable::SquaredError{outputs, reals});
      }
      break;
    }
    case LabelKind::kNone:  // The options refuse a data set that has no labels.
      break;
  }
  log.Add(space.floats(), out.rows);
}

}  // namespace

uint64_t NodeLossFootprint(const Objective& objective, uint64_t rows) {
  const uint64_t label_bytes =
      LabelBytes({.label_kind = objective.kind, .classes = objective.classes});
  // Class weights and label scaling may be worked out only after the plan is made.
  const uint64_t by_column = objective.kind == LabelKind::kReal
                                 ? ChargeFor<portable::ColumnScale>(objective.classes)
                                 : ChargeFor<float>(objective.classes);
  return BufferManager::Charge(rows * label_bytes) + by_column +
         ChargeFor<float>(rows * (1 + TermsOf(objective))) + LossLog::Footprint();
}

void BackpropagateLabels(Tape& tape, const Value& out, const Objective& objective,
                         const Labels& labels, double divisor, LossLog& log) {
  // No backward step reads the last layer's outputs, so their gradient takes their place.
  RunLoss(tape.device(), out, objective, labels, static_cast<float>(1 / divisor), log);
  tape.Backward(out, out.floats());
}

}  // namespace sluice
