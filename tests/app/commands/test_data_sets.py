"""import_data, get_data, use_data and add_drawings."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from blobwire.engine.data.sets.data_set import PARTS, DataSet
from blobwire.engine.project import open_project
from blobwire.proto import binary
from tests.app.commands.running import set_solver
from tests.engine.data import originals
from tests.engine.data.serving import serving


def stored(data_set, *parts):
    return [sample for part in parts or PARTS for sample in data_set.samples(part, range(data_set.count(part)))]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def imported(run, tmp_path):
    """Imports into a project that has no other data."""
    (folder := tmp_path / "bare").mkdir()
    (folder / "net.prototxt").touch()

    def imported(source, *flags, name="mine"):
        run("import_data", source, folder, "--name", name, "--nouse", *flags)
        return DataSet.open(folder, name)

    return imported


@pytest.mark.parametrize(
    ("make", "classes"),
    [
        (originals.class_folders, originals.NAMES),
        (originals.named_files, originals.NAMES),
        (originals.picture_table, originals.NAMES),
        (originals.image_list, ["3", "4", "5"]),
        (originals.number_table, ["1", "2", "3"]),
        (originals.lmdb, ["1", "2", "3"]),
        (originals.leveldb, ["0", "1", "2"]),
        (originals.cifar_batches, ["airplane", "automobile", "bird"]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_every_source_gives_databases_a_mean_and_class_names(imported, tmp_path, make, classes):
    data_set = imported(make(tmp_path / "source"))
    assert (data_set.classes, data_set.counts) == (classes, {"train": [8, 8, 8], "test": [2, 2, 2]})
    assert all(sample.values[:, 0, 0].argmax() == sample.label for sample in stored(data_set))
    mean = binary.blob_to_array(binary.read_blob(data_set.folder / data_set.mean_file))[0]
    np.testing.assert_allclose(mean, np.mean([sample.values for sample in stored(data_set, "train")], axis=0), 1e-6)
    assert (data_set.folder / "data/mine_labels.txt").read_text().split() == classes


def test_idx_files_bring_their_test_set(imported, tmp_path):
    data_set = imported(originals.idx_files(tmp_path / "source"), "--noshuffle")
    np.testing.assert_equal([sample.values[0] for sample in stored(data_set)], list(originals.GREY))
    assert data_set.labels("test").tolist() == originals.LABELS[24:].tolist()


def test_size_colour_split_and_order_are_chosen(imported, tmp_path):
    source = originals.class_folders(tmp_path / "source")
    plain = imported(source, "--size", "20x10", "--gray", "--test_share", 0.5, "--noshuffle")
    assert (plain.shape, plain.labels("train").tolist()) == ((1, 10, 20), [0] * 5 + [1] * 5 + [2] * 5)
    assert len({sample.name for sample in stored(plain)}) == 30
    first, again, other = (
        [sample.name for sample in stored(imported(source, "--seed", seed, name=name))]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_pictures_as_people_have_them(run, project, tmp_path):
    (folder := tmp_path / "我的 照片/猫 <b>").mkdir(parents=True)
    upright = Image.new("RGB", (40, 60), "white")
    upright.paste("black", (0, 0, 40, 30))
    (turned := Image.Exif())[0x0112] = 6
    upright.rotate(90, expand=True).save(folder / "turned.JPG", exif=turned)
    for mode, name in (("L", "grey.bmp"), ("P", "palette.gif"), ("CMYK", "print.jpeg"), ("1", "一 二.TIF")):
        upright.resize((33, 90)).convert(mode).save(folder / name)
    Image.fromarray(np.asarray(upright.convert("L"), np.uint16) * 257).save(folder / "deep.png")
    Image.merge("LA", [Image.new("L", upright.size), upright.convert("L").point(lambda v: 255 - v)]).save(
        folder / "alpha.png"
    )
    shutil.copytree(folder, folder.with_name(os.fsdecode(b"\xb9\xb7")))
    for name in ("Thumbs.db", ".DS_Store", "._turned.JPG", "empty.png"):
        (folder / name).touch()
    (folder / "cut.jpg").write_bytes((folder / "print.jpeg").read_bytes()[:400])

    printed = run("import_data", folder.parent, project, "--size", 32)
    assert all(text in printed.err for text in ("empty.png", "cut.jpg: it is cut short", "Left out 2 samples"))
    data_set = DataSet.open(project, "我的_照片")
    assert (data_set.classes[0], len(data_set.skipped), len(stored(data_set))) == ("猫 <b>", 2, 14)
    for sample in stored(data_set):
        assert sample.values[:, :12].max() < 16 and sample.values[:, -12:].min() > 240, sample.name


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa;b;class\r\n1,5;2 000;cat\r\n\r\n−3;4;Cat.\r\n5;6;cat\r\n7;8;dog\r\n",
        "My results\n\na\tb\tclass\n1.5\t2000\tcat\n-3\t4\tcat\n5\t6\tcat\n7\t8\tdog\n\t\t\n",
        '"cat", 1.5, 2e3\n"cat", -3, 4\ncat , 5, 6\ndog, 7, 8',
    ],
)
def test_tables_as_people_save_them(imported, tmp_path, text):
    (tmp_path / "table.CSV").write_text(text, newline="")
    data_set = imported(tmp_path / "table.CSV", "--noshuffle", "--test_share", 0)
    assert (data_set.classes, data_set.labels("train").tolist()) == (["cat", "dog"], [0, 0, 0, 1])
    assert [sample.values.ravel().tolist() for sample in stored(data_set)] == [[1.5, 2000], [-3, 4], [5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ('a,class\n"1,400",x\n900,y\n', "", "table.csv:2: A number like 1,234"),
        ("a;class\n1,5;x\n2.5;y\n", "", "one decimal mark"),
        ("a,class\n1,x\n2,y\n3,y\n#DIV/0!,y\n", "", 'table.csv:5: "#DIV/0!"'),
        ("a,class\n1,x\n2,x\n", "", "two or more"),
        ("a,class\n1,café\n2,x\n", "", "table.csv:2: The class's name is not UTF-8"),
        ("a,b\n1.5,2.5\n3.5,4.5\n", "", "which column"),
        ("a,b,class\n1,2,x\n3,4,y\n", "--test swapped.csv", "in the same order"),
        ("a,class\n1,x\n2,y\n", "--size 8", "not images"),
        ("a,class\n1,x\n2,y\n", "--classes table.csv", "3 class names for 2 classes"),
        ("a,class\n1,x\n2,y\n", "--name starter", "already exists"),
        ("a,class\n1,x\n2,y\n", "--name ../../out", "letters, digits"),
        ("", "", "not a table"),
        ("a,b,class\n", "", "no rows below its titles"),
        ("sex,age,class\n0,31.5,\n1,40.5,\n0,22.5,\n1,50.5,\n", "", 'no classes in its column "class"'),
        ("file,a,class,b\na.png,1,,1\nb.png,2,,1\n", "", "no complete row"),
        (",,,1\n,,,2\n", "", "no complete row"),
        ("a,class\n1,x\n2,y\n", "--test data_batch_1.bin", "no such file"),
    ],
)
def test_a_refused_import_says_why_and_changes_nothing(run, project, tmp_path, text, flags, cause):
    (tmp_path / "table.csv").write_text(text, "latin-1")
    (tmp_path / "swapped.csv").write_text("b,a,class\n2,1,x\n4,3,y\n")
    before = contents(tmp_path)
    assert cause in run("import_data", "table.csv", project, *flags.split(), status=1).err
    assert contents(tmp_path) == before


def test_rows_may_be_longer_than_a_cell_may_be(imported, tmp_path):
    cells = ",".join(["0.12345678901234567890123456789012345678901234567890123456789012345678"] * 2000)
    (tmp_path / "wide.csv").write_text(f"{cells},cat\n{cells},dog\n")
    assert imported(tmp_path / "wide.csv").shape == (2000, 1, 1)


def test_class_names_keep_nothing_of_a_windows_file(imported, tmp_path):
    (tmp_path / "names.txt").write_bytes(b"\xef\xbb\xbfsky blue \r\ngreen\r\n\r\nred")
    data_set = imported(originals.image_list(tmp_path / "source"), "--classes", "names.txt")
    assert data_set.classes == ["sky blue", "green", "red"]


def test_the_net_is_made_to_fit_and_trains_here_and_in_caffe(run, project, tmp_path, caffe_bin):
    run("import_data", originals.class_folders(tmp_path / "colours"), project)
    found = json.loads(run("check", project, "--phase", "TEST", "--json").out)
    assert (found["problems"], found["blobs"]["ip2"]) == ([], [6, 3])
    assert list(open_project(project).read_solver().message.test_iter) == [1]
    assert (project / "net.prototxt").read_text().count('mean_file: "data/colours_mean.binaryproto"') == 2
    set_solver(project, max_iter=20, test_interval=20)
    assert "accuracy = 1\n" in run("train", project).err
    assert run("classify", "--model", project, tmp_path / "colours/red/2.png").out.split(": ")[1].startswith("red (")
    set_solver(project, max_iter=1)
    subprocess.run(
        [caffe_bin / "caffe", "train", "-solver", "solver.prototxt"], cwd=project, check=True, capture_output=True
    )


def test_use_data_goes_back_to_the_net_as_it_was(run, project, tmp_path):
    before = open_project(project).read_net().message
    run("import_data", originals.class_folders(tmp_path / "colours"), project, "--test_share", 0.5)
    assert "3 × 32 × 32 (BGR), in 3 classes. In use." in run("use_data", project).out
    run("use_data", project, "starter")
    after, solver = open_project(project).read_net().message, open_project(project).read_solver().message
    assert (after.layer[1].data_param.batch_size, solver.test_iter[0]) == (50, 40)
    after.layer[1].data_param.batch_size = 100
    assert after == before
    assert "It has: colours, starter" in run("use_data", project, "other", status=1).err


@pytest.mark.parametrize(("name", "first_class"), [("fashion_mnist", "T-shirt/top"), ("cifar10", "airplane")])
def test_published_sets_come_from_the_first_sound_mirror(run, project, tmp_path, monkeypatch, name, first_class):
    with serving(tmp_path) as address:
        originals.publish(tmp_path / "good", monkeypatch, f"{address}good")
        for file in shutil.copytree(tmp_path / "good", tmp_path / "bad").glob("*.gz"):
            file.write_bytes(b"<html>Please log in</html>")
        before = contents(project)
        assert "checksum" in run("get_data", name, project, "--mirror", f"{address}bad", status=1).err
        assert contents(project) == before
        run("get_data", name, project, "--mirror", f"{address}gone,{address}bad,{address}good")
    data_set = DataSet.open(project, name)
    assert (data_set.classes[0], data_set.count("train"), data_set.count("test")) == (first_class, 24, 6)
    assert json.loads(run("check", project, "--json").out)["problems"] == []


def test_drawings_join_the_training_digits_only(run, project, tmp_path):
    line = {"label": 7, "strokes": [[[0, 0], [10, 0], [4, 20]]]}
    (drawings := tmp_path / "drawn.jsonl").write_text(json.dumps(line | {"format": 2}))
    assert "drawn.jsonl:1: It was written by a newer Blobwire" in run("add_drawings", project, drawings, status=1).err
    drawings.write_text(json.dumps(line))
    run("add_drawings", project, drawings)
    starter, drawn = DataSet.open(project, "starter"), DataSet.open(project, "starter_drawn")
    assert np.subtract(drawn.counts["train"], starter.counts["train"]).tolist() == [0] * 7 + [50, 0, 0]
    assert drawn.counts["test"] == starter.counts["test"]
    assert drawn.source("train") in (project / "net.prototxt").read_text()
