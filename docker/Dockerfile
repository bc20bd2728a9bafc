# From the repository's root:
#   docker build -f docker/Dockerfile -t label-studio-hoi:cpu .
#   docker build -f docker/Dockerfile -t label-studio-hoi:cuda --build-arg TORCH_BACKEND=cu130 .
# PyTorch's CUDA build brings its own CUDA libraries, so both images have one base.
FROM python:3.11-slim-bookworm AS build
ARG TORCH_BACKEND=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_TORCH_BACKEND=${TORCH_BACKEND} VIRTUAL_ENV=/opt/hoi
RUN pip install --no-cache-dir uv && python -m venv /opt/hoi
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN uv pip install --constraint constraints.txt --requirement pyproject.toml
COPY . .
RUN uv pip install --no-deps .

FROM python:3.11-slim-bookworm
RUN useradd --uid 1000 --create-home hoi && install -d -o hoi -g hoi -m 700 /data /models
COPY --from=build /opt/hoi /opt/hoi
ENV PATH=/opt/hoi/bin:$PATH \
    HOI_HOME=/data \
    HOI_HOST=0.0.0.0 \
    HOI_LOG_FORMAT=json \
    HOI_HAND_MODELS=/models/hand-models \
    HF_HOME=/models/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1
USER 1000
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 9090
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["hoi", "health"]
CMD ["hoi", "serve"]
