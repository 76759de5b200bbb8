#include "engine/device/cuda/graph.h"

#include <vector>

#include "engine/device/cuda/launch.h"
#include "engine/device/cuda/runtime.h"

namespace sluice::cuda {
namespace {

using OwnedGraph = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

// Relaxed capture leaves the host's other threads free to call CUDA.
OwnedGraph Capture(cudaStream_t stream, const std::function<void()>& work) {
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), "begin a graph");
  cudaGraph_t graph = nullptr;
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  Check(cudaStreamEndCapture(stream, &graph), "capture a product");
  return {graph, cudaGraphDestroy};
}

class GraphRecording final : public Recording {
 public:
  GraphRecording(int index, cudaStream_t compute, cudaStream_t capture,
                 std::span<const DeviceCall> calls,
                 const std::function<void(const DeviceCall&)>& multiply)
      : index_(index), compute_(compute) {
    const Using gpu(index_);
    cudaGraph_t graph = nullptr;
    Check(cudaGraphCreate(&graph, 0), "create a graph");
    graph_.reset(graph);
    for (const DeviceCall& call : calls) {
      const cudaGraphNode_t* const before = nodes_.empty() ? nullptr : &nodes_.back();
      const size_t count = nodes_.empty() ? 0 : 1;
      cudaGraphNode_t node = nullptr;
      if (const auto* const kernel = std::get_if<portable::Kernel>(&call)) {
        const KernelLaunch launch(*kernel);
        Check(cudaGraphAddKernelNode(&node, graph, before, count, &launch.params), "add a kernel");
      } else {
        const OwnedGraph product = Capture(capture, [&] { multiply(call); });
        Check(cudaGraphAddChildGraphNode(&node, graph, before, count, product.get()),
              "add a product");
      }
      nodes_.push_back(node);
    }
    cudaGraphExec_t executable = nullptr;
    Check(cudaGraphInstantiate(&executable, graph, 0), "instantiate a graph");
    executable_.reset(executable);
  }

  void Replay(std::span<const DeviceCall> calls) override {
    const Using gpu(index_);
    for (size_t i = 0; i < calls.size(); ++i) {
      const auto* const kernel = std::get_if<portable::Kernel>(&calls[i]);
      if (kernel == nullptr) continue;
      const KernelLaunch launch(*kernel);
      Check(cudaGraphExecKernelNodeSetParams(executable_.get(), nodes_[i], &launch.params),
            "update a graph");
    }
    Check(cudaGraphLaunch(executable_.get(), compute_), "start a graph");
  }

 private:
  int index_;
  cudaStream_t compute_;
  OwnedGraph graph_{nullptr, cudaGraphDestroy};  // It names the nodes, so it stays.
  std::vector<cudaGraphNode_t> nodes_;           // One for each call, in a chain.
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> executable_{
      nullptr, cudaGraphExecDestroy};
};

}  // namespace

std::unique_ptr<Recording> RecordGraph(int index, cudaStream_t compute, cudaStream_t capture,
                                       std::span<const DeviceCall> calls,
                                       const std::function<void(const DeviceCall&)>& multiply) {
  return std::make_unique<GraphRecording>(index, compute, capture, calls, multiply);
}

}  // namespace sluice::cuda
