"""`[vet.upload]`."""

from roba.vet.values import Table


class Upload(Table):
    """Where the bundles of reviews go."""

    enabled: bool = False
