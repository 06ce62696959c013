"""Which files are pictures that the model can see. Their bytes tell, not their names."""

IMAGE_COUNT_LIMIT = 100
"""The API's, for one request."""


def media_type_of(data: bytes) -> str | None:
    """None also for a picture that is cut short, which claude would drop without a word."""
    if data.startswith(b"\x89PNG\r\n\x1a\n") and b"IEND" in data:
        return "image/png"
    if data.startswith(b"\xff\xd8\xff") and data.rfind(b"\xff\xd9") > 0:
        return "image/jpeg"
    if data.startswith((b"GIF87a", b"GIF89a")) and b"\0;" in data:
        return "image/gif"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp" if len(data) >= 8 + int.from_bytes(data[4:8], "little") else None
    return None
