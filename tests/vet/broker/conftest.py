from tests.vet.upload.conftest import minio, no_metadata, site

__all__ = ["minio", "no_metadata", "site"]
