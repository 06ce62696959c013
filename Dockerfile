# Two images. See docs/reference/vet-models.md and docs/reference/vet-records.md.
#   docker build .                    the ReviewBench agent
#   docker build --target broker .    the upload broker
FROM python:3.13-slim AS source

COPY pyproject.toml README.md LICENSE /src/
COPY config-samples /src/config-samples
COPY man /src/man
COPY roba /src/roba


FROM source AS broker

RUN pip install --no-cache-dir '/src[broker]'

# The broker authenticates nobody, so only the reverse proxy may reach this port.
ENV ROBA_BROKER_LISTEN_ADDRESS=:8080
EXPOSE 8080
USER 65534:65534
ENTRYPOINT ["roba", "vet", "broker"]


FROM source AS reviewbench

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir '/src[providers]'

ENTRYPOINT ["roba", "vet", "reviewbench"]
