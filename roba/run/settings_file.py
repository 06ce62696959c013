"""Claude's settings in a private file, where the command line would show them to every user."""

import contextlib
import json
from collections.abc import Iterator

from roba.claude.launch import Launch
from roba.claude.passed_settings import merged
from roba.system.files import write_bytes
from roba.system.scratch import scratch_folder


@contextlib.contextmanager
def with_settings_file(launch: Launch) -> Iterator[Launch]:
    with scratch_folder(launch.environ) as folder:
        path = folder / "settings.json"
        write_bytes(path, json.dumps(merged(launch.passed, launch.pinned_settings())).encode())
        policy = launch.policy._replace(protected=(*launch.policy.protected, folder))
        yield launch._replace(settings_file=path, policy=policy)
