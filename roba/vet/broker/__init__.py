"""The service that hands out presigned uploads, so that clients need no storage keys."""
