# From the repository's root:  docker build -f docker/Dockerfile --build-arg VARIANT=cpu -t pacflow:0.1.0 .
# VARIANT is cuda (13), cuda12 or cpu.
# The base needs Python 3.14 with venv. CUDA comes in PyTorch's wheels, and the driver from the node.
ARG BASE_IMAGE=python:3.14.8-slim-trixie

FROM ${BASE_IMAGE} AS dependencies
ARG VARIANT=cuda
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/pacflow/bin:${PATH}
COPY docker/torch-${VARIANT}.txt /opt/locks/torch.txt
RUN python3 -m venv /opt/pacflow && pip install --no-deps --requirement /opt/locks/torch.txt
COPY docker/requirements.txt /opt/locks/
RUN pip install --no-deps --requirement /opt/locks/requirements.txt

FROM dependencies AS wheel
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --no-build-isolation --wheel-dir /wheel .

FROM dependencies
# timm's names, with spaces between, for a cluster that cannot reach their hub. Otherwise the cache lies in /tmp.
ARG WEIGHTS=""
ENV HF_HUB_CACHE=/opt/weights/hub
RUN if [ -z "${WEIGHTS}" ]; then ln -s /tmp /opt/weights; else \
      python3 -c "import sys, timm; [timm.create_model(name, pretrained=True) for name in sys.argv[1].split()]" "${WEIGHTS}" \
      && chmod -R a+rX /opt/weights; fi
COPY --from=wheel /wheel /opt/wheel
RUN pip install --no-deps /opt/wheel/pacflow-*.whl && install -d -m 1777 /state
# All that is written goes to /tmp, and USER names a UID that /etc/passwd lacks: any UID and a read-only root work.
ENV HOME=/tmp USER=pacflow PACFLOW_HOME=/tmp/pacflow HF_HUB_OFFLINE=${WEIGHTS:+1} \
    AWS_REQUEST_CHECKSUM_CALCULATION=when_required AWS_RESPONSE_CHECKSUM_VALIDATION=when_required \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility OMP_WAIT_POLICY=PASSIVE PYTHONUNBUFFERED=1 PYTHONUTF8=1
# GKE mounts the driver here, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib PATH=${PATH}:/usr/local/nvidia/bin
USER 65532:65532
WORKDIR /tmp
CMD ["pacflow", "--help"]
