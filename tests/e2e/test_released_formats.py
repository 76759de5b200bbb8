"""What earlier releases wrote still opens, whole; and no damage to any of it goes unnoticed."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import sluice as api
from conftest import ROOT

VERSIONS = sorted(path for path in (ROOT / "tests/formats").iterdir() if path.is_dir())
DATA_OF = {"nodes": "parts", "averaged": "parts", "links": "triples", "walks": "parts"}
DATA_OF |= {"typed": "tables"}
FOLDERS = ["parts", "triples", "tables", "shards/graph", "shards/shard-1", *DATA_OF]
ENGINE = api.Engine("128MiB", threads=1)


def in_each_version(folders, home_has):
    cases = [(version, name) for version in VERSIONS for name in folders if home_has(version, name)]
    return [pytest.param(version, name, id=f"{version.name}-{name}") for version, name in cases]


def is_released_by(version, folder):
    return any((one / folder).exists() for one in VERSIONS if one <= version)


@pytest.fixture
def home(request, tmp_path):
    """Each version has only the folders whose format it changed."""
    for version in VERSIONS[: VERSIONS.index(request.param) + 1]:
        for folder in version.iterdir():
            shutil.rmtree(tmp_path / "home" / folder.name, ignore_errors=True)
            shutil.copytree(folder, tmp_path / "home" / folder.name)
    return tmp_path / "home"


def output(home, run):
    flags = {"scores": True} if run in ("nodes", "averaged", "typed") else {"embeddings": True}
    ENGINE.predict(home / run, home / "out.csv", dataset=home / DATA_OF[run], force=True, **flags)
    return pd.read_csv(home / "out.csv", index_col=0)


def go_on(home, run):
    job = ENGINE.embed if run == "walks" else ENGINE.train
    return job(home / DATA_OF[run], home / run, resume=True, epochs=1 if run == "walks" else 3)


@pytest.mark.parametrize(
    ("home", "folder"), in_each_version(FOLDERS, is_released_by), indirect=["home"]
)
def test_every_folder_verifies(home, folder):
    assert ENGINE.verify(home / folder)["files"] > 0
    assert ENGINE.info(home / "parts")["nodes"] == 24


@pytest.mark.parametrize(
    ("home", "run"), in_each_version(DATA_OF, is_released_by), indirect=["home"]
)
def test_a_run_predicts_what_it_did_and_goes_on(home, run):
    expected = pd.read_csv(home / f"expected/{run}.csv", index_col=0)
    pd.testing.assert_frame_equal(output(home, run), expected, atol=1e-5)
    ENGINE.report(home / run)
    lines = (home / run / "metrics.jsonl").read_text().splitlines()
    report = go_on(home, run)
    assert [json.loads(line)["loss"] for line in lines] == [
        epoch["loss"] for epoch in report["epochs"][: len(lines)]
    ]
    assert len(report["epochs"]) == (1 if run == "walks" else 3)
    if run != "walks":
        assert json.loads((home / run / "run.json").read_text())["recipe"]["sync"] == "average"


def damaged(sound, random):
    """Cut to nothing, by half and by a byte; and with a bit flipped at each end and at random."""
    yield from (sound[:size] for size in (0, len(sound) // 2, len(sound) - 1))
    for at in (0, len(sound) - 1, *random.integers(len(sound), size=3)):
        yield sound[:at] + bytes([sound[at] ^ (1 << random.integers(8))]) + sound[at + 1 :]


@pytest.mark.parametrize(
    ("home", "folder"),
    in_each_version(FOLDERS, lambda version, folder: (version / folder).exists()),
    indirect=["home"],
)
def test_damage_to_any_file_is_named_and_never_changes_a_result(home, folder):
    runs = [run for run, data in DATA_OF.items() if folder in (run, data)][:1]
    jobs = [lambda copy, run=run: output(copy, run).to_csv() for run in runs]
    jobs += [lambda copy, run=run: go_on(copy, run)["weights_digest"] for run in runs]

    def on_a_copy(job):
        shutil.rmtree(home.parent / "copy", ignore_errors=True)
        for name in {*runs, *map(DATA_OF.get, runs)}:
            shutil.copytree(home / name, home.parent / "copy" / name)
        return job(home.parent / "copy")

    expected = list(map(on_a_copy, jobs))
    random = np.random.default_rng(0)
    for file in sorted(path for path in (home / folder).rglob("*") if path.is_file()):
        sound = file.read_bytes()
        for index, broken in enumerate(damaged(sound, random) if sound else ()):
            file.write_bytes(broken)
            try:
                ENGINE.verify(home / folder)
                # These may hold bytes of an older checkpoint, which nothing reads.
                assert file.parent.name in ("table", "optimisers"), (file, index)
            except api.Error as error:
                assert file.name in str(error), (file, index)
            for job, result in zip(jobs, expected, strict=True) if index in (1, 3, 5) else ():
                try:
                    assert on_a_copy(job) == result, (file, index)
                except api.Error as error:
                    assert file.name in str(error), (file, index)
        file.write_bytes(sound)
