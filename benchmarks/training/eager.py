"""Double DQN on Pong as one plain eager loop, in the manner of CleanRL's `dqn_atari.py`.

It gets the emulator that Foray uses, which is faster than Gymnasium's wrappers.
"""

import copy

import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv
from torch import nn

from benchmarks.training.turns import EPSILON, REPLAY_SIZE, WARMUP_STEPS, options, take_turns


class Loop:
    def __init__(self, device: str, emulators: int) -> None:
        self.device = device
        self.envs = AtariVectorEnv("pong", emulators, num_threads=emulators)
        self.actions = int(self.envs.single_action_space.n)
        self.online = nn.Sequential(
            *(nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()),
            nn.Linear(512, self.actions),
        ).to(device)
        self.target = copy.deepcopy(self.online)
        self.optimizer = torch.optim.Adam(self.online.parameters(), lr=6.25e-5)
        self.rng = np.random.default_rng(0)
        self.observations, _ = self.envs.reset(seed=0)
        self.replay = [
            np.zeros((REPLAY_SIZE, 4, 84, 84), np.uint8),
            np.zeros((REPLAY_SIZE, 4, 84, 84), np.uint8),
            np.zeros(REPLAY_SIZE, np.int64),
            np.zeros(REPLAY_SIZE, np.float32),
            np.zeros(REPLAY_SIZE, np.float32),
        ]
        self.step = 0

    def train(self, steps: int) -> None:
        for _ in range(steps // self.envs.num_envs):
            if self.rng.random() < EPSILON:
                actions = self.rng.integers(self.actions, size=self.envs.num_envs)
            else:
                with torch.no_grad():
                    values = self.online(torch.tensor(self.observations, device=self.device) / 255)
                actions = values.argmax(1).cpu().numpy()
            following, rewards, terminated, _, _ = self.envs.step(actions)
            for row in zip(self.observations, following, actions, rewards, terminated, strict=True):
                for column, value in zip(self.replay, row, strict=True):
                    column[self.step % REPLAY_SIZE] = value
                self.step += 1
                if self.step > WARMUP_STEPS and self.step % 4 == 0:
                    self.update()
                if self.step % 8_000 == 0:
                    self.target.load_state_dict(self.online.state_dict())
            self.observations = following
        if self.device != "cpu":
            torch.cuda.synchronize()

    def update(self) -> None:
        rows = self.rng.integers(min(self.step, REPLAY_SIZE), size=32)
        before, after, actions, rewards, over = (
            torch.as_tensor(column[rows], device=self.device) for column in self.replay
        )
        with torch.no_grad():
            after = after / 255
            best = self.online(after).argmax(1, keepdim=True)
            targets = rewards + 0.99 * (1 - over) * self.target(after).gather(1, best).squeeze(1)
        values = self.online(before / 255).gather(1, actions[:, None]).squeeze(1)
        loss = nn.functional.huber_loss(values, targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


torch.set_num_threads(1)
take_turns(Loop(options()["device"], options()["emulators"]).train)
