# The CUDA image, with the GPUs given to the backend's own worker. With compose.rq.yaml, use compose.rq-cuda.yaml.
services:
  hoi:
    image: label-studio-hoi:cuda
    build:
      args:
        TORCH_BACKEND: cu130
    environment:
      HOI_DEVICE: cuda # an error, and not a night on the CPU, if there is no GPU
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }
