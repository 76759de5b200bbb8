"""No command destroys what is the user's, with --force or without."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

RELEASED = Path(__file__).resolve().parents[1] / "formats/1"
TRAIN = "--epochs 1 --hidden 4 --fanout 2,2 --threads 1"
EMBED = "--walks 1 --dim 4 --threads 1"

# Each writes the folder `out`, and has the marker that proves it.
WRITERS = {
    "import": ("import out --edges e.csv --undirected", "manifest.json"),
    "generate": ("generate out --scale 0.00001", "manifest.json"),
    "partition": ("partition d --parts 2 --halo-rows --out out", "manifest.json"),
    "shard": ("shard d --shards 2 --out out", "graph/portion.json"),
    "train": (f"train d --out out {TRAIN}", "run.json"),
    "embed": (f"embed d --out out {EMBED}", "run.json"),
}


class Home:
    """Runs lines of commands in a folder that has e.csv, n.csv, the data set d and its run."""

    def __init__(self, sluice, folder):
        self.sluice, self.folder = sluice, folder

    def __truediv__(self, name):
        return self.folder / name

    def __call__(self, line):
        """Returns the notices."""
        done = self.sluice.run(*line.split(), cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def write(self, name, text="mine"):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(text)

    def files(self, below="."):
        root = self / below
        return {
            str(path.relative_to(root)): path.readlink() if path.is_symlink() else path.read_bytes()
            for path in root.rglob("*")
            if path.is_symlink() or path.is_file()
        }

    def refuses(self, line):
        before = self.files()
        message = self.sluice.fails(*line.split(), cwd=self.folder)
        assert self.files() == before
        return message


@pytest.fixture(scope="module")
def template(sluice, tmp_path_factory):
    home = Home(sluice, tmp_path_factory.mktemp("template"))
    home.write("e.csv", "src,dst\n" + "".join(f"n{i},n{(i + 1) % 40}\n" for i in range(40)))
    home.write("n.csv", "node,x,label\n" + "".join(f"n{i},{i / 40},{i % 2}\n" for i in range(40)))
    home("import d --edges e.csv --features n.csv --undirected --split-ratio .6,.2,.2")
    home(f"train d --out run {TRAIN}")
    return home.folder


@pytest.fixture
def home(sluice, template, tmp_path):
    return Home(sluice, shutil.copytree(template, tmp_path / "home"))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_folder_with_someone_elses_marker_is_not_replaced(home, writer):
    line, marker = WRITERS[writer]
    home.write("out/thesis.tex")
    for text in ('{"name": "a web app"}', '{"format": "sluice-run", "version": 1}', ""):
        home.write(f"out/{marker}", text)
        assert "not even --force" in home.refuses(f"{line} --force")


@pytest.mark.parametrize("writer", WRITERS)
def test_force_replaces_all_of_ours_and_none_of_theirs(home, writer):
    line, marker = WRITERS[writer]
    home(line)
    ours = home.files("out")
    theirs = ["notes.md", ".git/HEAD", "mine.bin", "mine.sum", f"{marker}.bak", "report.html"]
    for name in theirs:
        home.write(f"out/{name}")
    (home / "out/link").symlink_to("../d")
    for name in ours.keys() - {marker, "manifest.json"}:
        home.write(f"out/{name}", "damaged")
    assert "--force leaves" in home(f"{line} --force")
    found = home.files("out")
    assert [found.pop(name) for name in theirs] == [b"mine"] * len(theirs)
    assert found.pop("link") == Path("../d")
    assert found.keys() == ours.keys()
    assert b"damaged" not in found.values()
    assert sorted(os.listdir(home.folder)) == ["d", "e.csv", "n.csv", "out", "run"]
    home("verify out/shard-1" if writer == "shard" else "verify out")


def test_every_file_that_we_write_is_known_as_ours(home):
    home("partition d --parts 2 --out parts")
    averaged = f"train parts --strategy partition --sync average {TRAIN}"
    for job in (f"train d --task link --inputs learned {TRAIN}", averaged, f"embed d {EMBED}"):
        assert "--force leaves" not in home(f"{job} --out run --force")
        home("report run")
    assert "--force leaves" not in home(f"train d --out run --force {TRAIN}")
    home(f"train d --out fresh {TRAIN}")
    assert home.files("run").keys() == home.files("fresh").keys()


@pytest.mark.parametrize(
    ("released", "writer"),
    [
        ("parts", "import"),
        ("triples", "generate"),
        ("shards", "shard"),
        ("averaged", "embed"),
        ("links", "train"),
        ("walks", "train"),
    ],
)
def test_folders_of_the_first_release_are_replaced_whole(home, released, writer):
    line = WRITERS[writer][0]
    home(line.replace(" out", " fresh"))
    shutil.copytree(RELEASED / released, home / "out")
    home(f"{line} --force")
    assert home.files("out").keys() == home.files("fresh").keys()


@pytest.mark.parametrize("damage", [lambda text: text[:90], lambda text: text.replace("40", "41")])
def test_a_damaged_marker_still_proves_its_folder(home, damage):
    home.write("d/notes.md")
    home.write("d/manifest.json", damage((home / "d/manifest.json").read_text()))
    home("import d --edges e.csv --undirected --force")
    home("verify d")
    assert (home / "d/notes.md").read_text() == "mine"
    assert not (home / "d/features.bin").exists()


def test_a_file_of_theirs_under_a_name_of_ours_is_not_taken(home):
    home("import out --edges e.csv --undirected")
    home.write("out/labels.bin")
    line = "import out --edges e.csv --features n.csv --undirected --force"
    assert "out/labels.bin" in home.refuses(line)


def test_an_input_inside_the_output_survives(home):
    (home / "d").rename(home / "run/d")
    home(f"train run/d --out run --force {TRAIN}")
    home("verify run/d")
    home("predict run --out run/p.csv")
    (home / "e.csv").rename(home / "run/d/e.csv")
    home("import run/d --edges run/d/e.csv --undirected --force")
    assert (home / "run/d/e.csv").read_text().startswith("src,dst")


@pytest.mark.parametrize(
    "line",
    [
        "partition d --parts 2 --out d",
        "partition d --parts 2 --out ./link/",
        "partition run/../link --parts 2 --out d",
        "partition copy-by-links --parts 2 --out d",
        "partition d --from a.csv --assignment a.csv",
        f"train d --init-from run --out run {TRAIN}",
        f"embed d --init-from run --out link/../run {EMBED}",
        "predict run --nodes a.csv --out a.csv",
        "predict run --nodes a.csv --out a-link.csv",
        "predict run --nodes a-link.csv --out a.csv",
        "predict run --nodes lists --out lists/0.csv",
        "predict run --nodes v.ids.npy --embeddings --out v.npy",
        "predict run --nodes p.csv.sluice-partial --out p.csv",
        "report run --config flags.toml --out flags.toml",
        "import d --edges d/offsets.bin --undirected",
        "partition out.sluice-replaced --parts 2 --out out",
    ],
)
def test_no_job_replaces_its_input(home, line):
    (home / "link").symlink_to("d")
    (home / "copy-by-links").mkdir()
    for file in (home / "d").iterdir():
        (home / "copy-by-links" / file.name).symlink_to(file)
    shutil.copytree(home / "d", home / "out.sluice-replaced")
    for name in ("a.csv", "lists/0.csv", "p.csv.sluice-partial"):
        home.write(name, "node,part\n" + "".join(f"n{i},{i % 2}\n" for i in range(40)))
    (home / "a-link.csv").symlink_to("a.csv")
    home.write("flags.toml", "quiet = true\n")
    np.save(home / "v.npy", np.zeros(1))
    np.save(home / "v.ids.npy", np.array(["n1"]))
    assert "which this job reads" in home.refuses(f"{line} --force")


@pytest.mark.parametrize(
    "line",
    [
        "report run --force --out run/run.json",
        "report run --force --out d/../run/model.safetensors",
        "report run --force --out d/features.bin",
        "report run --force --out d/portion.json",
        "report run --force --out linked-run/metrics.jsonl",
        "predict run --force --out p.csv",
        "export run --force --out v.npy",
        "partition d --parts 2 --force --assignment p.csv",
        "import run/table --edges e.csv --undirected",
        "generate linked-run/ids --scale 0.00001",
        "serve d --role table --dry-run --out run/table",
    ],
)
def test_no_output_lands_on_a_file_of_a_data_set_or_run(home, line):
    (home / "linked-run").symlink_to("run")
    (home / "p.csv").symlink_to("run/checkpoint.safetensors")
    (home / "v.ids.npy").symlink_to("d/ids.bin")
    assert "belongs to the" in home.refuses(line)


def test_a_portion_is_not_replaced_apart_from_its_shards(home):
    home("shard d --shards 2 --out s")
    assert "belongs to the" in home.refuses("import s/graph --edges e.csv --undirected --force")


def test_ids_that_are_no_companion_of_the_output_are_not_replaced(home):
    np.save(home / "v.ids.npy", np.arange(3))
    assert "v.ids.npy" in home.refuses("export run --out v.npy --force")


@pytest.mark.parametrize("suffix", ["partial", "replaced"])
def test_leftovers_are_cleared_only_if_they_are_ours(home, suffix):
    line, leftovers = WRITERS["generate"][0], home / f"out.sluice-{suffix}"
    leftovers.symlink_to("d")
    assert "not written by Sluice" in home.refuses(line)
    leftovers.unlink()
    shutil.copytree(home / "run", leftovers)
    home.write(leftovers / "thesis.tex")
    assert "thesis.tex" in home.refuses(line)
    (leftovers / "thesis.tex").unlink()
    home(line)
    assert not leftovers.exists()
    assert "unfinished work" in home.refuses(line.replace(" out", f" {leftovers.name}"))


def test_the_work_folder_of_an_import_is_cleared_only_if_it_is_ours(sluice, home):
    os.mkfifo(home / "pipe")
    command = sluice.command("import", "out", "--edges", "pipe", "--undirected", "--quiet")
    with subprocess.Popen(command, cwd=home.folder) as job, (home / "pipe").open("w"):
        assert "another job" in sluice.fails(*WRITERS["import"][0].split(), cwd=home.folder)
        job.kill()
    (work,) = home.folder.glob("*.sluice-work")
    home.write(work / "thesis.tex")
    assert "thesis.tex" in home.refuses(WRITERS["import"][0])
    (work / "thesis.tex").unlink()
    home(WRITERS["import"][0])
    assert not list(home.folder.glob("*.sluice-*"))


def test_a_link_under_the_name_of_an_unfinished_file_is_not_written_through(home):
    home.write("thesis.tex")
    (home / "p.csv.sluice-partial").symlink_to("thesis.tex")
    home("predict run --out p.csv")
    assert (home / "thesis.tex").read_text() == "mine"


@pytest.mark.parametrize("writer", WRITERS)
def test_a_linked_folder_is_followed_even_if_it_dangles(home, writer):
    line, marker = WRITERS[writer]
    (home / "out").symlink_to("hop")
    (home / "hop").symlink_to("big/new/")
    for flags in ("", " --force"):
        home(line + flags)
        assert (home / "out").readlink() == Path("hop")
        assert (home / "big/new" / marker).is_file()
        assert os.listdir(home / "big") == ["new"]


@pytest.mark.parametrize(
    "line",
    [
        "predict run --out p.csv",
        "predict run --out p.parquet",
        "export run --out p.npy",
        "partition d --parts 2 --assignment p.part",
        "report run --out p.html",
    ],
)
def test_a_linked_file_is_followed_even_if_it_dangles(home, line):
    link = home / line.split()[-1]
    (home / "big").mkdir()
    link.symlink_to("big/target")
    home(line)
    whole = (home / "big/target").read_bytes()
    home.write("big/target", "old")
    assert "--force" in home.refuses(line)
    home(f"{line} --force")
    assert link.is_symlink()
    assert (home / "big/target").read_bytes() == whole


def test_a_link_that_leads_back_to_itself_is_refused(home):
    (home / "out").symlink_to("out")
    assert "leads back to itself" in home.refuses(WRITERS["generate"][0])


def mounted(home, source, point, *lines):
    """Runs the lines in a mount namespace of their own, in which `source` is bound at `point`."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    commands = [shlex.join(home.sluice.command(*line.split())) for line in lines]
    script = " && ".join([f"mount --bind {source} {point}", *commands])
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=home.folder, capture_output=True, text=True
    )


@pytest.mark.parametrize("writer", ["import", "shard", "embed"])
def test_a_folder_that_is_a_mount_point_works(home, writer):
    line = WRITERS[writer][0]
    home(line.replace(" out", " fresh"))
    (home / "disk/lost+found").mkdir(parents=True)
    (home / "out").mkdir()
    done = mounted(home, "disk", "out", line, f"{line} --force")
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir(home / "disk")) == sorted([*os.listdir(home / "fresh"), "lost+found"])
    home("verify disk/shard-1" if writer == "shard" else "verify disk")


def test_a_file_that_is_a_mount_point_is_refused_before_the_work(home):
    home.write("mine.csv")
    home.write("p.csv")
    done = mounted(home, "mine.csv", "p.csv", "predict run --out p.csv --force")
    assert done.returncode == 2
    assert "mount its folder" in done.stderr
    assert (home / "mine.csv").read_text() == "mine"


def test_an_input_is_known_through_a_bind_mount(home):
    (home / "same").mkdir()
    done = mounted(home, "d", "same", "partition same --parts 2 --out d --force")
    assert "which this job reads" in done.stderr
