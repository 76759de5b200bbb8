"""Flags, outputs, exit codes and messages."""

import ctypes
import errno
import json
import os
import pty
import re
import resource
import shutil
import struct
import subprocess

import pytest

QUICK = ["--fanout", "3", "--epochs", 1]


def test_json_has_the_documented_keys(sluice, small_graph, tmp_path):
    always = {"seconds", "peak_rss_bytes"}
    counts = {"nodes", "edges", "feature_dim", "classes", "train", "valid", "test"}
    assert sluice("info", small_graph).keys() >= always | counts
    report = sluice("train", small_graph, "--out", tmp_path / "run", "--fanout", 3, "--epochs", 2)
    assert report.keys() >= always | {"epochs", "metric", "test", "weights_digest"}
    assert [epoch.keys() for epoch in report["epochs"]] == [{"seconds", "loss", "valid"}] * 2
    log = (tmp_path / "run/metrics.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in log] == [
        {"epoch": i + 1, **epoch} for i, epoch in enumerate(report["epochs"])
    ]


def test_training_closes_with_a_summary_and_quiet_silences_stderr(sluice, small_graph, tmp_path):
    done = sluice.run("train", small_graph, "--out", tmp_path / "run", *QUICK, "--quiet")
    assert done.stderr == ""
    for words in ("sampling", "disk wait", "gather", "compute", "read", "peak memory"):
        assert words in done.stdout


def test_a_terminal_gets_a_bar_and_a_pipe_does_not(sluice, small_graph, tmp_path):
    train = ["train", small_graph, "--out", tmp_path / "run", *QUICK, "--force"]
    assert "\r" not in sluice.run(*train).stderr
    screen, terminal = pty.openpty()
    subprocess.run(sluice.command(*train), stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    assert b"epoch 1/1: [...." in os.read(screen, 4096)


def test_it_runs_with_no_environment(sluice, small_graph):
    assert sluice("info", small_graph, env={})["nodes"] == 55_500


def test_a_config_file_sets_flags_and_the_command_line_wins(sluice, small_graph, tmp_path):
    config = tmp_path / "job.toml"
    config.write_text('fanout = "2,all"\nhidden = 8\nbatch-size = 500\nepochs = 1\n')
    sluice("train", small_graph, "--out", tmp_path / "run", "--config", config, "--hidden", 12)
    info = sluice("info", tmp_path / "run")
    assert (info["fanout"], info["hidden"], info["batch_size"]) == ("2,all", 12, 500)
    config.write_text("hiden = 8\n")
    assert "hiden" in sluice.fails("train", small_graph, "--out", "x", "--config", config)


def test_help_shows_no_value_for_a_switch_and_marks_what_changes_only_the_speed(sluice):
    text = sluice.run("train", "--help").stdout
    lines = {line.split()[0]: line for line in text.splitlines() if line.lstrip().startswith("--")}
    assert lines["--force"].split()[1:3] == ["Replace", "the"]
    assert "(speed)" in lines["--memory"]
    assert "(speed)" not in lines["--lr"]


def test_help_opens_with_an_example_that_parses_and_lists_each_flag_once(sluice, tmp_path):
    commands = re.findall(r"^  (\w+)", sluice.run("--help").stdout, re.MULTILINE)
    assert len(commands) > 15
    for command in commands:
        text = sluice.run(command, "--help").stdout
        example = text.splitlines()[2].split()
        assert example[:2] == ["sluice", command]
        flags = re.findall(r"^ {1,12}(--[a-z-]+)", text, re.MULTILINE)
        assert len(flags) == len(set(flags))
        message = sluice.fails(*example[1:], "--zzzz", cwd=tmp_path)
        assert f"no flag --zzzz; see `sluice {command} --help`" in message
        assert {word for word in example if word.startswith("--")} <= set(flags)
    text = sluice.run("train", "--help").stdout
    assert text.index("--memory SIZE") < text.index("--dry-run")


def test_a_mistyped_flag_or_command_gets_a_suggestion(sluice):
    assert "no flag --epoch; did you mean --epochs?" in sluice.fails("train", "x", "--epoch", 3)
    assert "did you mean --batch-size?" in sluice.fails("train", "x", "--batch_size=3")
    assert "did you mean train?" in sluice.fails("trian", "x")


def test_a_dry_run_writes_nothing(sluice, small_graph, small_run, tmp_path):
    plan = sluice("train", small_graph, "--out", tmp_path / "run", "--dry-run")["plan"]
    assert plan["batches"] == 1
    plan = sluice("predict", small_run, "--out", tmp_path / "out.csv", "--dry-run")["plan"]
    assert plan["scratch_bytes"] > 55_500 * 32 * 4
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--memory", "lots"], "is not a size"),
        (["--memory", "0"], "is not a size"),
        (["--memory", "64MiB"], "raise it to"),
        (["--fanout", "10,,5"], "is not a list"),
        (["--fanout", "0"], "positive"),
        (["--fanout", "1,1,1,1,1,1,1,1,1"], "1 to 8 layers"),
        (["--epochs", "-1"], "is not a whole number"),
        (["--batch-size", "0"], "--batch-size is 0"),
        (["--dropout", "1"], "below 1"),
        (["--lr", "nan"], "--lr is nan"),
        (["--model", "lstm"], "choices: sage"),
        (["--device", "gpu"], "is not auto, cpu, cuda"),
        (["--device", "cpu,cuda:0"], "only one kind"),
        (["--device", "cpu,cpu", "--batch-size", 1], "at least the 2 devices"),
        (["--model", "gat", "--hidden", 10], "multiple of --heads"),
        (["--model", "sgc", "--residual"], "no hidden layers"),
        (["--metric", "rmse"], "does not suit class labels"),
        (["--class-weights", "cat=2"], "not among the"),
        (["--class-weights", "0=1,0=2"], "each label once"),
        (["--class-weights", "0=-1"], "--class-weights is -1"),
        (["--strategy", "partition"], "has no parts"),
        (["--sync", "sequential"], "go with --strategy partition"),
        (["--resume", "--force"], "--force"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_bad_flags_are_named(sluice, small_graph, tmp_path, flags, words):
    assert words in sluice.fails("train", small_graph, "--out", tmp_path / "run", *flags)
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_overwritten_without_force_and_force_spares_other_folders(
    sluice, small_graph, small_run, tmp_path
):
    precious = tmp_path / "notes.csv"
    precious.write_text("mine")
    assert "--force" in sluice.fails("predict", small_run, "--out", precious)
    assert "another name" in sluice.fails("train", small_graph, "--out", tmp_path, "--force")
    assert "another name" in sluice.fails("train", small_graph, "--out", small_graph, "--force")
    assert precious.read_text() == "mine"


@pytest.mark.parametrize("harm", ["delete", "truncate", "flip"])
def test_a_harmed_data_set_is_named_and_never_trained_on(sluice, small_graph, tmp_path, harm):
    data = shutil.copytree(small_graph, tmp_path / "data")
    for file in sorted(data.iterdir()):
        whole = file.read_bytes()
        if harm == "delete":
            file.unlink()
        elif harm == "truncate":
            file.write_bytes(whole[: len(whole) // 2])
        else:
            file.write_bytes(bytes([whole[0] ^ 1]) + whole[1:])
        assert file.name in sluice.fails("verify", data)
        run = tmp_path / "run"
        assert file.name in sluice.fails("train", data, "--out", run, "--force", *QUICK)
        assert not run.exists() or not sluice("info", run)["finished"]
        file.write_bytes(whole)


def test_a_full_disk_leaves_no_output(sluice, small_graph, small_run, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (128 << 10, 128 << 10))

    for command in (
        ["generate", tmp_path / "data", "--scale", 0.0002],
        ["train", small_graph, "--out", tmp_path / "run"],
        ["predict", small_run, "--out", tmp_path / "out.csv"],
    ):
        assert "free some space" in sluice.fails(*command, code=1, preexec_fn=limit)
        assert list(tmp_path.iterdir()) == []


def test_an_unknown_node_is_named_with_its_line(sluice, small_run, tmp_path):
    nodes = tmp_path / "nodes.txt"
    nodes.write_text("3\n55500\n")
    message = sluice.fails("predict", small_run, "--out", tmp_path / "out.csv", "--nodes", nodes)
    assert "nodes.txt:2" in message


def forbid_io_uring():
    """Makes io_uring_setup fail with EPERM in this process, as container runtimes do."""
    load_number, jump_if_equal, give, io_uring_setup = 0x20, 0x15, 0x06, 425
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, io_uring_setup),
        (give, 0, 0, 0x0005_0000 | errno.EPERM),
        (give, 0, 0, 0x7FFF_0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc, no_new_privileges, set_seccomp, by_filter = ctypes.CDLL(None), 38, 22, 2
    assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(set_seccomp, by_filter, program, 0, 0) == 0


def test_auto_falls_back_and_says_why_where_io_uring_is_forbidden(sluice, small_graph, tmp_path):
    train = ["train", small_graph, "--out", tmp_path / "run", *QUICK, "--force"]
    done = sluice.run(*train, "--json", preexec_fn=forbid_io_uring)
    assert json.loads(done.stdout)["profile"]["io"] == "pread"
    assert done.stderr.count("Operation not permitted") == 1
    assert "--io pread" in sluice.fails(*train, "--io", "uring", code=1, preexec_fn=forbid_io_uring)


def test_doctor_measures_and_leaves_nothing(sluice, tmp_path):
    report = sluice("doctor", tmp_path, "--io", "pread")
    assert report["io"] == "pread"
    assert report["vector_unit"] and report["fp32_gflops"] > 0
    for figure in ("sequential_bytes_per_second", "scattered_reads_per_second", "fp32_gflops"):
        assert report[figure] > 0
    assert list(tmp_path.iterdir()) == []


def test_the_embedding_example_runs(sluice, tmp_path):
    example = sluice.path.with_name("sluice_embed_example")
    done = subprocess.run([example, tmp_path], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 111_001
