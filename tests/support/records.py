"""Recording reviews in this process, with a function as the model."""

import io
import tarfile

from roba.vet import Options
from roba.vet.integrations.recorded import run_and_record
from roba.vet.pipeline import prepared
from roba.vet.records.store import RecordStore, zstd
from tests.support.reviews import claim, found


def finds_one(task):
    task.meter.responses += [bytearray(b"data: cut sh\xff\r\n"), bytearray(b"data: whole\n\n")]
    return found(claim())


def store_of(roba, warn=print):
    roba.env.setdefault("ROBA_RECORD_DIR", str(roba.folder / "records"))
    return RecordStore(roba.env, warn)


class Recorder:
    def __init__(self, roba):
        self.roba, self.warnings = roba, []
        store_of(roba)

    @property
    def store(self):
        return store_of(self.roba, self.warnings.append)

    def __call__(self, runner=finds_one, snapshot=True, cwd=".", argv=("roba", "vet"), **options):
        """The review and its record."""
        env = self.roba.env | {"ROBA_SNAPSHOT": str(int(snapshot))}
        given = Options(**{"no_verify": True} | options)
        with prepared(given, self.roba.project / cwd, env, runner) as work:
            review = run_and_record(work, argv, self.warnings.append)
        return review, review.run_id and store_of(self.roba, lambda _: None).find(review.run_id)


def unpacked(bundle):
    stream = zstd.ZstdFile(io.BytesIO(bundle))
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}
