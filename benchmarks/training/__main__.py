"""Training speed against peers: ``python -m benchmarks.training [PART ...]``.

The parts are cartpole, pong, memory, reporting and gpu.
Every contestant is a process of its own. They take turns, so a busy machine slows all alike, and
a ratio is the median over rounds. CPU figures use CPU time, emulator threads included.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any, NamedTuple

import torch

from benchmarks.training import memory, reporting

ROOT = Path(__file__).parents[2]
# One DDQN update and four acting passes of the Nature CNN, per step.
PONG_FLOP_PER_STEP = (32 * (5 * 18.69e6 - 6.55e6) + 4 * 18.69e6) / 4


class Contestant(NamedTuple):
    name: str
    module: str
    options: dict[str, Any]
    against: str | None = None
    share: float = 1
    """Of a turn's steps, so that a slow contestant does not hold up the others."""


def ours(name, algorithm, task, preset, against, device="cpu", **params) -> Contestant:
    options = {"algorithm": algorithm, "task": task, "preset": preset, "device": device}
    return Contestant(name, "ours", {**options, "params": params}, against)


def like_dopamine(period: int) -> dict[str, Any]:
    """BDQN with DDQN's optimiser. As in the paper, a rebuild takes one transition per step."""
    adam = {"optimizer": "adam", "learning_rate": 6.25e-5, "optimizer_epsilon": 1.5e-4}
    return {**adam, "posterior_period": period, "posterior_batch": period}


def cartpole() -> list[Contestant]:
    return [
        Contestant("SB3 DQN", "sb3", {"task": "CartPole-v1"}),
        ours("DDQN", "ddqn", "CartPole-v1", "control", "SB3 DQN", train_period=2),
    ]


def pong(steps: int) -> list[Contestant]:
    contestants = [
        Contestant("SB3 DQN", "sb3", {"task": "Pong"}),
        ours("DDQN", "ddqn", "Pong", "dopamine", "SB3 DQN"),
        ours("DDQN, 8 emulators", "ddqn", "Pong", "dopamine", "SB3 DQN", emulators=8),
        ours("DDQN, RMSProp", "ddqn", "Pong", "paper", "DDQN"),
        ours("DDQN, compressed", "ddqn", "Pong", "dopamine", "DDQN", compress_replay=True),
        ours("BDQN", "bdqn", "Pong", "paper", "DDQN", **like_dopamine(steps)),
    ]
    if torch.cpu._is_avx512_bf16_supported():
        contestants += [
            ours("DDQN, bfloat16", "ddqn", "Pong", "dopamine", "SB3 DQN", precision="bfloat16")
        ]
    return contestants


def gpu(steps: int) -> list[Contestant]:
    def ddqn(name: str, against: str, **params: Any) -> Contestant:
        return ours(name, "ddqn", "Pong", "dopamine", against, "cuda", **params)

    many = "DDQN, 16 emulators"
    bdqn = {"emulators": 16, **like_dopamine(steps)}
    peer = "eager, 16 emulators"
    return [
        Contestant("eager", "eager", {"device": "cuda", "emulators": 1}, share=0.1),
        Contestant(peer, "eager", {"device": "cuda", "emulators": 16}, "eager", share=0.2),
        ddqn("DDQN", "eager")._replace(share=0.2),
        ddqn("DDQN, 8 emulators", "eager", emulators=8)._replace(share=0.5),
        ddqn(many, peer, emulators=16),
        ddqn(f"{many}, bfloat16", many, emulators=16, precision="bfloat16"),
        ours("BDQN, 16 emulators", "bdqn", "Pong", "paper", many, "cuda", **bdqn),
    ]


def peer_python(folder: Path) -> str:
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    wanted = [f"torch=={torch.__version__.split('+')[0]}", "stable-baselines3", "ale-py"]
    install = [python, "-m", "pip", "install", "-qq", *wanted, "opencv-python-headless"]
    subprocess.run(install, check=True)
    return str(python)


def race(
    contestants: list[Contestant], steps: int, rounds: int, clock: str, peers: Path
) -> dict[str, float]:
    """Print each contestant's steps a second, and return them."""
    children = {
        c.name: subprocess.Popen(
            [
                peer_python(peers) if c.module == "sb3" else sys.executable,
                *("-m", f"benchmarks.training.{c.module}", json.dumps(c.options)),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        for c in contestants
    }
    facts = {name: json.loads(child.stdout.readline()) for name, child in children.items()}
    rates: dict[str, list[float]] = {name: [] for name in children}
    for number in range(1, rounds + 1):
        for c in contestants:
            child, turn = children[c.name], round(steps * c.share)
            print(turn, file=child.stdin, flush=True)
            rates[c.name].append(turn / json.loads(child.stdout.readline())[clock])
        latest = ", ".join(f"{values[-1]:.1f}" for values in rates.values())
        print(f"  round {number} of {rounds}: {latest}", file=sys.stderr, flush=True)
    for child in children.values():
        child.communicate()
    for c in contestants:
        line = (
            f"  {c.name:30}{median(rates[c.name]):9,.1f} steps/s {facts[c.name].get('version', '')}"
        )
        if c.against:
            ratios = [a / b for a, b in zip(rates[c.name], rates[c.against], strict=True)]
            line += f"{median(ratios):6.2f}× {c.against} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line, flush=True)
    return {name: median(values) for name, values in rates.items()}


def matrix_rate() -> float:
    """Floating-point operations a second in a large float32 product, on one thread."""
    torch.set_num_threads(1)
    matrix, times = torch.randn(1024, 1024), []
    for _ in range(9):
        start = process_time()
        matrix @ matrix
        times.append(process_time() - start)
    return 2 * 1024**3 / median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [
        "cartpole",
        "pong",
        "memory",
        "reporting",
        *(["gpu"] if torch.cuda.is_available() else []),
    ]
    parser.add_argument("parts", nargs="*", default=usual)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", type=Path, default=ROOT / ".peers" / "sb3")
    args = parser.parse_args()
    for part in args.parts:
        print(part, flush=True)
        if part == "cartpole":
            race(cartpole(), 1_000, args.rounds, "cpu", args.peers)
        elif part == "pong":
            rates = race(pong(1_000), 1_000, args.rounds, "cpu", args.peers)
            rate = rates["DDQN"] * PONG_FLOP_PER_STEP
            peak = matrix_rate()
            print(f"  DDQN does {rate / peak:.0%} of the core's {peak / 1e9:.0f} GFLOP/s")
        elif part == "gpu":
            print(f"  {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
            race(gpu(8_000), 8_000, args.rounds, "wall", args.peers)
        elif part == "memory":
            memory.main()
        elif part == "reporting":
            reporting.main()
        else:
            parser.error(f"unknown part {part!r}")


main()
