from contextlib import ExitStack

import pytest
from worklist_kit import Client, StandInDrafter

from m3fm.service.server import Service, Settings


@pytest.fixture
def serve(tmp_path):
    """Starts a service on the test's one store, and gives it a `client`."""
    with ExitStack() as running:

        def start(drafter=None, **options):
            settings = Settings(**{"store": tmp_path / "store", "settle": 0, **options})
            service = running.enter_context(Service(settings, lambda: drafter or StandInDrafter()))
            service.client = running.enter_context(Client(service.url, settings.token))
            return service

        yield start
