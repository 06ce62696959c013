# The ReviewBench agent. See docs/vet-models.md.
FROM python:3.13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY config-samples /src/config-samples
COPY man /src/man
COPY roba /src/roba
RUN pip install --no-cache-dir '/src[providers]'

ENTRYPOINT ["roba", "vet", "reviewbench"]
