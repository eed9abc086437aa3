"""The real command and model beside a real PACS, Orthanc. All traffic is on loopback."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid
from worklist_kit import LOOPBACK, Client, as_bytes, eventually

from m3fm.inference.reporting import example_path

ORTHANC = shutil.which("Orthanc", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
SURNAME = "Okonkwo"

pytestmark = pytest.mark.skipif(not ORTHANC, reason="Orthanc is not installed: apt-get install orthanc")


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def running(command, log, url):
    """A process, once it answers at `url`."""

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False, verify=False, timeout=180)

    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            eventually(answers, 180)
            yield process
        finally:
            process.terminate()


@contextmanager
def orthanc(folder, http_port, dicom_port, our_port):
    settings = {
        "StorageDirectory": str(folder / "orthanc"),
        "IndexDirectory": str(folder / "orthanc"),
        "HttpPort": http_port,
        "DicomPort": dicom_port,
        "DicomAet": "ORTHANC",
        "DicomModalities": {"m3fm": ["M3FM", LOOPBACK, our_port]},
        "DicomAssociationCloseDelay": 0,
        # This Orthanc cannot be told where to listen, so it is told to refuse all but loopback.
        "RemoteAccessAllowed": False,
        "DicomCheckModalityHost": True,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    url = f"http://{LOOPBACK}:{http_port}/"
    with (
        running([ORTHANC, str(folder / "orthanc.json")], folder / "orthanc.log", url),
        httpx.Client(base_url=url, trust_env=False, verify=False, timeout=120) as client,
    ):
        yield client


def add_study(pacs, paths):
    """Store the files as a new patient's study, and return Orthanc's id of it."""
    study, series = generate_uid(), generate_uid()
    for path in paths:
        image = dcmread(path)
        image.PatientName, image.PatientID = f"{SURNAME}^Ada", study[-12:]
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = study, series, generate_uid()
        stored = pacs.post("instances", content=as_bytes(image)).raise_for_status().json()
    return stored["ParentStudy"]


def documents(pacs, study, modality):
    series = [one for one in pacs.get(f"studies/{study}/series").json() if one["MainDicomTags"]["Modality"] == modality]
    return [dcmread(io.BytesIO(pacs.get(f"instances/{i}/file").content)) for one in series for i in one["Instances"]]


def test_a_kill_in_mid_transfer_leaves_exactly_one_report_in_each_study(data, tmp_path):
    http, dicom, pacs_http, pacs_dicom = free_ports(4)
    store, log, url = tmp_path / "store", tmp_path / "serve.log", f"http://{LOOPBACK}:{http}/"
    serve = [sys.executable, "-m", "m3fm.cli", "serve", str(store), "--port", str(http), "--dicom-port", str(dicom)]
    serve += ["--send", f"ORTHANC@{LOOPBACK}:{pacs_dicom}", "--allow", f"ORTHANC@{LOOPBACK}", "--settle", "2"]
    slices = sorted((data / "dicom" / "ct_series").glob("*.dcm"))

    with orthanc(tmp_path, pacs_http, pacs_dicom, dicom) as pacs, Client(url) as ours:
        films = [add_study(pacs, [path]) for path in (example_path(), *[data / "dicom" / "chest_cr_jpeg.dcm"] * 2)]
        scan = add_study(pacs, slices)

        with running(serve, log, url) as server:
            pacs.post("modalities/m3fm/echo", json={}).raise_for_status()
            pacs.post("modalities/m3fm/store", json=films[:1]).raise_for_status()
            eventually(lambda: documents(pacs, films[0], "SR"))
            pacs.post("modalities/m3fm/store", json=films[1:]).raise_for_status()
            job = pacs.post("modalities/m3fm/store", json={"Resources": [scan], "Synchronous": False}).json()["ID"]
            eventually(lambda: len(list(store.glob("images/*/*"))) >= len(films) + 8)
            server.kill()
        assert eventually(lambda: {pacs.get(f"jobs/{job}").json()["State"]} - {"Pending", "Running"}) == {"Failure"}

        with running(serve, log, url) as server:
            ours.drafted(4)  # the films are not sent again, and the part of the scan is drafted
            pacs.post("modalities/m3fm/store", json=[scan, films[0]]).raise_for_status()
            eventually(lambda: all(study["delivery"] == "sent" for study in ours.drafted(4)))
            studies = ours.drafted(4)
        assert server.returncode == 0

        for study in (*films, scan):
            assert (len(documents(pacs, study, "SR")), len(documents(pacs, study, "OT"))) == (1, 1)
        (evidence,) = documents(pacs, scan, "SR")[0].CurrentRequestedProcedureEvidenceSequence
        assert len(evidence.ReferencedSeriesSequence[0].ReferencedSOPSequence) == len(slices) == 30
        assert len(pacs.get("studies").json()) == len(pacs.get("patients").json()) == 4
    assert sorted(len(study["record"]["files"]) for study in studies) == [1, 1, 1, 30]
    assert SURNAME in studies[0]["title"] and SURNAME not in log.read_text() and "1.2." not in log.read_text()
