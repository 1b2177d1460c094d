"""The names of devices. Nothing here loads PyTorch, so commands can check a name at once."""

import re

from foray.errors import InvalidInput


def check_device_name(name: str, field: str = "device") -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]*))?", name):
        raise InvalidInput(f"expected auto, cpu, cuda or cuda:N, not {name!r}", field=field)


def matching_devices(name: str, gpu_count: int, field: str = "device") -> list[str]:
    """What `name` stands for on a machine with so many GPUs: ``cpu``, or some ``cuda:N``."""
    check_device_name(name, field)
    if name == "cpu" or (name == "auto" and not gpu_count):
        return ["cpu"]
    gpus = [f"cuda:{index}" for index in range(gpu_count)]
    if matching := [gpu for gpu in gpus if name in ("auto", "cuda", gpu)]:
        return matching
    raise InvalidInput(
        f"{name} was asked for, but PyTorch finds {gpu_count} CUDA GPU(s) here", field=field
    )
