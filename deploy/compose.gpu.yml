# Needs the NVIDIA Container Toolkit on the host.
x-gpu: &gpu
  image: swincap:cuda
  build:
    target: cuda
    args:
      TORCH_INDEX: ""
  mem_limit: 8g
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            count: 1
            capabilities: [gpu]

services:
  swincap: *gpu
  replica: *gpu
