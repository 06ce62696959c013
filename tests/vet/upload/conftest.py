import pytest

from tests.support.storage import NO_METADATA, Site, running_minio


@pytest.fixture(autouse=True)
def no_metadata(roba, monkeypatch):
    roba.env |= NO_METADATA
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def site():
    with Site() as started:
        yield started


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with running_minio(tmp_path_factory.mktemp("minio")) as started:
            yield started
