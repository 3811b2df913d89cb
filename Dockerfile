# Targets: cpu (the default) and cuda. Either serves as scheduler, web UI or worker. See docs/deploy.md.
ARG BASE=debian:12.11-slim
# For the cuda target: an image that has CUDA 10.1 in /usr/local/cuda-10.1, and cuDNN 7 with its header under /usr.
ARG CUDA_BASE=nvidia/cuda:10.1-cudnn7-devel-ubuntu18.04

FROM ${BASE} AS common
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates ccache cmake g++ git libgfortran5 liblapack-dev libopenblas-dev libopencv-dev \
        linux-perf make ninja-build python3.11 python3.11-venv tini \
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
WORKDIR /home/opwatch
ENTRYPOINT ["tini", "--"]
CMD ["opwatch", "--help"]

FROM ${CUDA_BASE} AS toolkit

FROM common AS cuda
COPY --from=toolkit /usr/local/cuda-10.1 /usr/local/cuda-10.1
COPY --from=toolkit /usr/include/cublas*.h /usr/include/x86_64-linux-gnu/cudnn_v7.h /usr/local/cuda-10.1/include/
COPY --from=toolkit /usr/lib/x86_64-linux-gnu/libcublas*.so* /usr/lib/x86_64-linux-gnu/libcudnn.so* /usr/local/cuda-10.1/lib64/
# CUDA 10.1 takes GCC up to 8, which Debian 12 no longer has.
RUN ln -s cudnn_v7.h /usr/local/cuda-10.1/include/cudnn.h \
    && ln -sf libcudnn.so.7 /usr/local/cuda-10.1/lib64/libcudnn.so \
    && ln -s "$(python -c 'import pathlib; from opwatch.builds import conda; print(conda.install(["gxx_linux-64 8.*"], pathlib.Path("/opt/conda")))')" /opt/gcc \
    && rm -rf /root/.cache
ENV PATH=/usr/local/cuda-10.1/bin:${PATH} \
    LD_LIBRARY_PATH=/usr/local/cuda-10.1/lib64 \
    CC=/opt/gcc/bin/x86_64-conda-linux-gnu-gcc \
    CXX=/opt/gcc/bin/x86_64-conda-linux-gnu-g++ \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER opwatch

FROM common AS cpu
USER opwatch
