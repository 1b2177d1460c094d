import pytest

from foray.errors import InvalidInput
from foray_worker.devices import matching_devices


@pytest.mark.parametrize(
    ("name", "gpus", "devices"),
    [
        ("auto", 0, ["cpu"]),
        ("auto", 2, ["cuda:0", "cuda:1"]),
        ("cpu", 2, ["cpu"]),
        ("cuda", 1, ["cuda:0"]),
        ("cuda:1", 2, ["cuda:1"]),
    ],
)
def test_a_name_stands_for_the_machines_devices(name, gpus, devices):
    assert matching_devices(name, gpus) == devices


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:-1", "cuda:01", "cuda:١", "cpu\n"])
def test_a_misspelt_name_is_refused_with_the_choices(name):
    with pytest.raises(InvalidInput, match=r"^--device: expected auto, cpu, cuda or cuda:N"):
        matching_devices(name, 2, "--device")


def test_a_missing_gpu_is_refused_with_the_number_found():
    with pytest.raises(InvalidInput, match="cuda:2 was asked for, but PyTorch finds 2 CUDA"):
        matching_devices("cuda:2", 2)
