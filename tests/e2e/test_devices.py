"""The choice of device. `make cuda-check` runs these with the GPU back end too."""

import pytest

TRAIN = ["--fanout", "4,4", "--hidden", 32, "--epochs", 2, "--model", "gat"]


@pytest.fixture(scope="module")
def doctor(sluice, tmp_path_factory):
    return sluice("doctor", tmp_path_factory.mktemp("doctor"))


def test_a_gpu_that_is_not_there_is_a_clear_error(sluice, doctor, small_graph, small_run, tmp_path):
    if doctor["gpus"] and doctor["cuda_build"]:
        reason = "the last GPU here"
    else:
        reason = "no NVIDIA driver" if doctor["cuda_build"] else "`make cuda`"
    for command in (["train", small_graph], ["predict", small_run]):
        message = sluice.fails(*command, "--out", tmp_path / "out.csv", "--device", "cuda:63")
        assert "cuda:63" in message
        assert reason in message
    assert not list(tmp_path.iterdir())


def test_by_default_it_trains_on_what_there_is_within_its_memory(
    sluice, doctor, small_graph, tmp_path
):
    gpu = doctor["gpus"] and doctor["cuda_build"]
    train = ["train", small_graph, "--out", tmp_path / "run", *TRAIN]
    memory = sluice.least_memory(*train, "--device", "cpu") + (16 << 20)
    report = sluice(*train, "--memory", memory)
    assert report["profile"]["devices"] == ["cuda:0" if gpu else "cpu"]
    assert gpu or report["peak_rss_bytes"] <= memory
    assert report["epochs"][1]["loss"] < report["epochs"][0]["loss"]
    assert sluice("predict", tmp_path / "run", "--out", tmp_path / "out.csv")["nodes"] == 55_500
