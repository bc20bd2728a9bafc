# After compose.rq.yaml: the workers get the CUDA image and the GPUs. Add a `--device` for each further GPU.
services:
  worker:
    extends: { file: compose.cuda.yaml, service: hoi }
    image: label-studio-hoi-worker:cuda
    command: [hoi, worker, --device, "cuda:0"]
