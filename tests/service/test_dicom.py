"""C-STORE in and out, with a stand-in PACS on loopback."""

import socket

import numpy as np
import pytest
from pydicom import uid
from pynetdicom import AE, build_context, evt
from pynetdicom.sop_class import Verification
from worklist_kit import BOX, LOOPBACK, PATIENT, ct_series, eventually, png, radiograph

from m3fm.inference.studies.discovery import find_studies
from m3fm.service import intake
from m3fm.service.addresses import Caller, Peer
from m3fm.service.pictures import BOX_COLOUR, TILE_SIDE

CLASSES = (uid.DigitalXRayImageStorageForPresentation, uid.CTImageStorage)
DOCUMENTS = (uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage, uid.SecondaryCaptureImageStorage)


class Pacs:
    """Keeps all that it is sent, doubles too. `answers` are the statuses of its next replies."""

    def __init__(self):
        self.entity, self.received, self.answers = AE("PACS"), [], []
        for sop_class in DOCUMENTS:
            self.entity.add_supported_context(sop_class)
        with socket.create_server((LOOPBACK, 0)) as free:
            self.peer = Peer("PACS", *free.getsockname())

    def start(self):
        self.entity.start_server(self.peer[1:], block=False, evt_handlers=[(evt.EVT_C_STORE, self.store)])
        return self

    def store(self, event):
        event.dataset.file_meta = event.file_meta
        self.received.append(event.dataset)
        return self.answers.pop(0) if self.answers else 0

    def of(self, modality):
        return [dataset for dataset in self.received if dataset.Modality == modality]


@pytest.fixture
def pacs():
    yield (pacs := Pacs())
    pacs.entity.shutdown()


def connect(service, title="PACS"):
    contexts = [build_context(name, uid.ExplicitVRLittleEndian) for name in (Verification, *CLASSES, *DOCUMENTS)]
    return AE(title).associate(LOOPBACK, service.dicom_port, contexts, "M3FM")


def send(service, datasets, end="release"):
    link = connect(service)
    statuses = [link.send_c_store(dataset).get("Status") for dataset in datasets]
    getattr(link, end)()
    return statuses


def delivered(service, count=1):
    return eventually(lambda: all(study["delivery"] == "sent" for study in service.client.drafted(count)))


def test_only_named_callers_may_connect(serve):
    service = serve(callers=[Caller("PACS", LOOPBACK), Caller("ELSEWHERE", "192.0.2.1")])
    assert connect(service, "STRANGER").is_rejected and connect(service, "ELSEWHERE").is_rejected
    link = connect(service)
    assert link.send_c_echo().Status == 0
    link.release()


def test_an_image_that_is_not_stored_is_not_acknowledged(serve, monkeypatch):
    service = serve(max_upload_mb=1)
    large = radiograph()
    large.set_pixel_data(np.zeros((2000, 2000), np.uint8), "MONOCHROME2", 8)
    assert send(service, [large]) == [None]
    monkeypatch.setattr(intake, "MIN_FREE_BYTES", 2**62)
    assert send(service, [radiograph()]) == [0xA700]
    assert not list(service.store.images.iterdir())


def test_the_report_and_picture_join_their_study_and_do_not_come_round_again(serve, pacs, tmp_path):
    service = serve(send=pacs.start().peer)
    image = radiograph()
    assert send(service, [image]) == [0]
    delivered(service)
    (report,), (picture,) = pacs.of("SR"), pacs.of("OT")
    for document in (report, picture):
        assert (document.StudyInstanceUID, document.PatientID, document.PatientName) == ("1.2.3", "ID-7781", PATIENT)
        assert str(service.store.root) not in document.to_json()
    x, y, _, height = BOX
    width = TILE_SIDE * image.Columns / image.Rows
    left_edge = round(TILE_SIDE * (y + height / 2)), int((TILE_SIDE - width) / 2 + x * width) + 1
    assert tuple(picture.pixel_array[left_edge]) == BOX_COLOUR

    assert send(service, [image, *pacs.received]) == [0, 0, 0]
    (study,) = service.client.drafted(1)
    service.client.post(f"studies/{study['id']}/draft")
    delivered(service)
    assert study["drafts"] == 1 and len(pacs.received) == 2

    for number, dataset in enumerate((image, picture)):
        dataset.save_as(tmp_path / f"{number}.dcm", enforce_file_format=True)
    assert [found.files for found in find_studies([tmp_path / "0.dcm"])] == [[str(tmp_path / "0.dcm")]]
    assert "M3FM" in next(find_studies([tmp_path / "1.dcm"])).error


def test_a_pacs_that_was_down_gets_only_the_current_draft_and_a_second_try_is_the_same_object(serve, pacs, caplog):
    service = serve(send=pacs.peer)
    first, second = radiograph(), radiograph(variant=1)
    send(service, [first])
    eventually(lambda: "the PACS cannot be reached" in caplog.text)
    send(service, [second])
    assert service.client.drafted(1)[0]["delivery"] == "waiting"
    service.close()

    pacs.start().answers = [0xA700]
    delivered(serve(send=pacs.peer))
    refused, taken = pacs.of("SR")
    assert refused == taken and second.SOPInstanceUID in taken.to_json() and "PredecessorDocumentsSequence" not in taken


def test_images_after_the_report_give_one_that_replaces_it(serve, pacs):
    service = serve(send=pacs.start().peer)
    for variant in range(2):
        send(service, [radiograph(variant=variant)])
        delivered(service)
    old, new = pacs.of("SR")
    (replaced,) = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert replaced.ReferencedSOPInstanceUID == old.SOPInstanceUID != new.SOPInstanceUID
    assert (new.SeriesInstanceUID, new.InstanceNumber) == (old.SeriesInstanceUID, 2)


def test_the_report_on_a_broken_transfer_waits_for_the_rest(serve, pacs):
    service, series = serve(send=pacs.start().peer, settle=1), ct_series()
    send(service, series[:3], end="abort")
    send(service, [radiograph()])
    service.client.upload({"a.png": png("normal")})
    eventually(lambda: len(pacs.received) == 2)
    partial, _, plain = service.client.drafted(3)
    assert partial["delivery"] == "waiting" and {dataset.StudyInstanceUID for dataset in pacs.received} == {"1.2.3"}
    assert plain["delivery"] is None and plain["record"]["warnings"][-1]["zh"].startswith("未发送至 PACS")
    send(service, series)
    eventually(lambda: len(pacs.received) == 4)
    assert series[-1].SOPInstanceUID in pacs.of("SR")[1].to_json()
