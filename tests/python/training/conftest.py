"""blasd.torch's tests need the package, pytest, PyTorch and, on the CPU, transformers."""

from gradients import ON_GPU

collect_ignore = ["test_pretrained.py"] if ON_GPU else ["test_gpu.py"]
