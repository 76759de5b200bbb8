// The inner loop of a prediction service. Threads take requests from standard input, a line each:
//
//   ID                              a node of the data set
//   new FEATURE ... from ID ...     a new node, and its neighbours
//
//   sluice_service_example RUN < requests
#include <iostream>
#include <iterator>
#include <mutex>
#include <sstream>
#include <thread>

#include "sluice/predictor.h"

namespace {

constexpr int kThreads = 4;

sluice::Prediction Answer(const sluice::Predictor& predictor, const std::string& request) {
  if (!request.starts_with("new ")) return predictor.Predict({&request, 1}).front();
  std::istringstream words(request.substr(4));
  sluice::NewNode node;
  node.features.assign(std::istream_iterator<float>(words), {});
  words.clear();
  std::string from;
  words >> from;
  node.neighbours.assign(std::istream_iterator<std::string>(words), {});
  return predictor.PredictNew(node);
}

void Serve(const sluice::Predictor& predictor, std::mutex& streams) {
  std::unique_lock lock(streams);
  for (std::string request; std::getline(std::cin, request);) {
    lock.unlock();
    std::string reply;
    try {
      const sluice::Prediction prediction = Answer(predictor, request);
      reply = prediction.label + '\t' + std::to_string(prediction.score);
    } catch (const sluice::Error& error) {
      reply = std::string("error\t") + error.what();  // One bad request harms no other.
    }
    lock.lock();
    std::cout << request << '\t' << reply << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: sluice_service_example RUN < requests\n";
    return 2;
  }
  const sluice::Predictor predictor(argv[1], {}, {.memory = sluice::MiB(512), .threads = kThreads});
  std::mutex streams;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread([&] { Serve(predictor, streams); });
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
