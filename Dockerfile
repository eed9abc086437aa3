# `m3fm serve` in a container: see docs/serve.md. This file has not been built or run.
FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir "/source[serve]" && rm -r /source \
    && useradd --create-home --uid 1000 m3fm && install --directory --owner m3fm --mode 700 /store

USER m3fm
# Unpacks the default weights and checks the install, so that the container needs no network.
RUN m3fm report --example
ENV HF_HUB_OFFLINE=1

VOLUME /store
EXPOSE 8000 11112
# It does not start without M3FM_TOKEN, and either --allow or --no-dicom.
ENTRYPOINT ["m3fm", "serve", "/store", "--host", "0.0.0.0"]
