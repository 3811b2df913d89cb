# Targets: cpu (the default) and cuda serve as scheduler, web UI or worker; minio is a store. See docs/deploy.md.
ARG BASE=debian:12.11-slim

# MinIO has withdrawn its images, so its server comes from conda-forge.
FROM ${BASE} AS minio
COPY requirements.txt /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl python3.11-venv \
    && python3.11 -m venv /tmp/installer \
    && /tmp/installer/bin/pip install --no-cache-dir --constraint /tmp/requirements.txt py-rattler \
    && /tmp/installer/bin/python -c "import asyncio, os, rattler; \
records = asyncio.run(rattler.solve(['conda-forge'], ['minio-server 2025.01.20.*'], \
virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(records, '/tmp/conda', cache_dir='/tmp/packages', show_progress=False)); os._exit(0)" \
    && install /tmp/conda/bin/minio /usr/local/bin/ \
    && apt-get purge -y --autoremove python3.11-venv \
    && rm -rf /var/lib/apt/lists/* /tmp/* /root/.cache \
    && useradd --create-home --uid 50000 minio \
    && install -d -o minio /data /data/results
ENV MINIO_UPDATE=off MINIO_BROWSER=off
USER minio
CMD ["minio", "server", "/data"]

# Source builds fetch their own toolchain. g++ and Python's headers are for the catalog's C++ operators and for
# torch.compile, and wheels load the two libraries.
FROM ${BASE} AS cpu
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates g++ git libgomp1 libpython3.11-dev libquadmath0 linux-perf openssh-client python3.11 \
        python3.11-venv tini \
    && rm -rf /var/lib/apt/lists/*
COPY . /tmp/source
RUN python3.11 -m venv /opt/opwatch \
    && /opt/opwatch/bin/pip install --no-cache-dir "$(grep '^uv==' /tmp/source/requirements.txt)" \
    && /opt/opwatch/bin/uv pip install --no-cache --compile-bytecode --python /opt/opwatch/bin/python \
        --constraint /tmp/source/requirements.txt "/tmp/source[cluster]" \
    && ln -s /opt/opwatch/lib/python3.11/site-packages/opwatch/bundle /opt/bundle \
    && rm -rf /tmp/source \
    && useradd --create-home --uid 50000 opwatch
ENV PATH=/opt/opwatch/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONPATH=/opt/bundle \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/bundle/dags \
    AIRFLOW__CORE__LOAD_EXAMPLES=false \
    LANG=C.UTF-8
USER opwatch
WORKDIR /home/opwatch
ENTRYPOINT ["tini", "--"]
CMD ["opwatch", "--help"]

# CUDA comes with the builds. These variables make NVIDIA's container runtime add the host's driver and nvidia-smi.
FROM cpu AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

# The last stage is the default target.
FROM cpu
