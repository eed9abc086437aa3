"""ZIP and gzip are read within limits, and whatever looks like a study ends in a record."""

import gzip
import io
import tarfile
import tempfile
import zipfile

import nibabel
import numpy as np
import pytest
from containers import ct_phantom, radiograph_phantom, save_dicom, save_every_way, save_series
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.inference.studies.discovery import find_studies
from m3fm.processing.io import archives
from m3fm.processing.io.archives import open_file
from m3fm.processing.io.images import read_grey
from m3fm.processing.messages import Message, localised, message_of

GREY = radiograph_phantom(48)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def results(*paths):
    """By input, a study's views or its error. Every error and warning must have its Chinese."""
    found = {}
    for study in find_studies(paths, lambda _: None):
        try:
            found[study.input] = list(study.load())
        except ValueError as error:
            found[study.input] = message_of(error)
            study.warnings.append(message_of(error))
        assert all(isinstance(text, Message) and not localised(text, "zh").isascii() for text in study.warnings)
    return found


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return save_dicom(tmp_path_factory.mktemp("film") / "a", GREY).read_bytes()


def test_every_container_reads_the_same_from_an_archive(here):
    paths = save_every_way(GREY, "cxr", here / "loose")
    (here / "a.zip").write_bytes(zipped({name: path.read_bytes() for name, path in paths.items()}))
    for name, path in paths.items():
        (here / "one.gz").write_bytes(gzip.compress(path.read_bytes()))
        assert np.array_equal(read_grey(f"a.zip/{name}"), read_grey(path)), name
        assert np.array_equal(read_grey("one.gz"), read_grey(path)), name


def test_an_export_is_grouped_like_a_folder_and_leaves_nothing_on_disk(here, film, monkeypatch):
    slices = {f"ct/{path.name}": path.read_bytes() for path in save_series(here / "ct", [ct_phantom()] * 3)}
    volume = nibabel.Nifti1Image(np.stack([ct_phantom()] * 2).T, np.diag([-3, -3, 5, 1])).to_bytes()
    others = {"IM1": film, "b.nii.gz": gzip.compress(volume), "__MACOSX/._IM1": b"\0", "README.txt": b"viewer"}
    (here / "export").write_bytes(zipped(slices | others))
    (scratch := here / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(archives, "IN_MEMORY_BYTES", 100)
    assert {name: [view.file for view in views] for name, views in results("export").items()} == {
        "export/IM1": ["export/IM1"],
        "export/b.nii.gz": ["export/b.nii.gz"] * 2,
        "export/ct": [f"export/{name}" for name in slices],
    }
    with open_file("export/IM1") as file:
        assert file.read() == film and not list(scratch.iterdir())


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_odd_names_stay_inside_their_archive_and_lose_no_file(here):
    picture = io.BytesIO()
    Image.fromarray(GREY).save(picture, "png")
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in ("../up.png", "/root.png", "dir\\in.png", "twice.png", "twice.png", "QQQQ.png"):
            archive.writestr(name, picture.getvalue())
    (here / "a.zip").write_bytes((here / "a.zip").read_bytes().replace(b"QQQQ", "胸片".encode("gbk")))
    found = results("a.zip")
    names = ("up.png", "root.png", "dir/in.png", "twice.png", "twice.png (5)", "胸片.png")
    assert set(found) == {f"a.zip/{name}" for name in names} and all(len(views) == 1 for views in found.values())


def test_archives_past_the_limits_are_errors(here, film):
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.dcm"))
    locked = bytearray(zipped({"a.dcm": film}))
    locked[locked.rindex(b"PK\x01\x02") + 8] |= 1
    damaged = bytearray(zipped({"a.dcm": film}, zipfile.ZIP_STORED))
    damaged[len(film) - 100] ^= 1
    cases = {
        "bomb.zip": (zipped({"a.dcm": film + bytes(2**25)}), "too large"),
        "bomb.dcm.gz": (gzip.compress(film + bytes(2**25)), "too large"),
        "nested.zip": (zipped({"inner.zip": zipped({"a.dcm": film})}), "inside an archive"),
        "nested.gz": (gzip.compress(gzip.compress(film)), "inside an archive"),
        "bzip2.zip": (zipped({"a.dcm": film}, zipfile.ZIP_BZIP2), "kind of compression"),
        "locked.zip": (locked, "password"),
        "damaged.zip": (damaged, "corrupt"),
        "cut.zip": (zipped({"a.dcm": film})[:-30], "corrupt"),
        "cut.dcm.gz": (gzip.compress(film)[:-4], "corrupt"),
        "empty.zip": (zipped({}), "no image"),
        "a.tar.gz": (gzip.compress(tar.getvalue()), "unpack it first"),
    }
    for name, (content, cause) in cases.items():
        (here / name).write_bytes(content)
        (error,) = results(name).values()
        assert cause in error, name
    assert len(results(".")) == len(cases)


@given(st.lists(st.tuples(st.integers(0, 40_000), st.integers(0, 20_000)), max_size=6))
def test_an_unpacked_stream_seeks_like_a_file(tmp_path_factory, reads):
    content, path = np.random.default_rng(0).bytes(30_000), tmp_path_factory.getbasetemp() / "stream.gz"
    path.write_bytes(gzip.compress(content))
    with open_file(str(path)) as file:
        for start, length in reads:
            file.seek(start)
            assert file.read(length) == content[start : start + length]
        assert file.seek(0, io.SEEK_END) == len(content)


def test_what_looks_like_a_study_gets_a_record_and_clutter_does_not(here, film):
    studies = {"a.pdf": b"%PDF-1.4", "scan.7z": b"7z\xbc\xaf", "b.heic": b"\0\0\0\x18ftypheic", "c.nrrd": b"NRRD0004"}
    studies |= {"d.mhd": b"NDims = 3", "IM0001": b"", "IMAGE": bytes(99), "1.2.840.1": b"\xff" * 99}
    clutter = {"README": b"text", "viewer.exe": b"MZ\0", "viewer": b"\x7fELF\0", "Thumbs.db": b"\xd0\xcf\0"}
    clutter |= {"labels.csv.gz": gzip.compress(b"a,b"), "viewer.jar": zipped({"icon.png": film}), "LOCKFILE": b""}
    for name, content in (studies | clutter | {"good.dcm": film}).items():
        (here / name).write_bytes(content)
    save_dicom(here / "own_scout", GREY, "CT", SeriesDescription="Scout")
    save_dicom(here / "lone_scout", GREY, "CT", SeriesDescription="Scout", StudyInstanceUID="1.9")
    found = results(".")
    assert set(found) == {*studies, "good.dcm", "lone_scout"}
    assert [name for name, result in found.items() if isinstance(result, list)] == ["good.dcm"]
    assert "PDF" in found["a.pdf"]
