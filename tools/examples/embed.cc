// Sluice inside another program: generate a small graph, train on it and predict.
//
//   sluice_embed_example FOLDER
#include <filesystem>
#include <iostream>

#include "sluice/engine.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: sluice_embed_example FOLDER\n";
    return 2;
  }
  const std::filesystem::path folder = argv[1];

  sluice::Engine engine({.memory = sluice::MiB(256)});
  engine.Generate(folder / "graph", {.scale = 0.001});
  const sluice::Dataset graph = engine.Open(folder / "graph");

  const sluice::TrainReport report = engine.Train(
      graph, {.model = {.fanout = {10, 5}}, .epochs = 5, .batch_size = 128, .out = folder / "run"},
      {.notice = [](std::string_view line) { std::cout << line << '\n'; }});
  std::cout << "test accuracy " << report.test.value_or(0) << '\n';

  engine.Predict(folder / "run", {.out = folder / "predictions.csv"});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
