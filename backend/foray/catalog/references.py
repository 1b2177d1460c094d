"""Published Atari scores that results are read against."""

from typing import NamedTuple


class Anchors(NamedTuple):
    random: float
    human: float


ATARI_57 = {
    "Alien": Anchors(227.8, 7127.7),
    "Amidar": Anchors(5.8, 1719.5),
    "Assault": Anchors(222.4, 742.0),
    "Asterix": Anchors(210.0, 8503.3),
    "Asteroids": Anchors(719.1, 47388.7),
    "Atlantis": Anchors(12850.0, 29028.1),
    "BankHeist": Anchors(14.2, 753.1),
    "BattleZone": Anchors(2360.0, 37187.5),
    "BeamRider": Anchors(363.9, 16926.5),
    "Berzerk": Anchors(123.7, 2630.4),
    "Bowling": Anchors(23.1, 160.7),
    "Boxing": Anchors(0.1, 12.1),
    "Breakout": Anchors(1.7, 30.5),
    "Centipede": Anchors(2090.9, 12017.0),
    "ChopperCommand": Anchors(811.0, 7387.8),
    "CrazyClimber": Anchors(10780.5, 35829.4),
    "Defender": Anchors(2874.5, 18688.9),
    "DemonAttack": Anchors(152.1, 1971.0),
    "DoubleDunk": Anchors(-18.6, -16.4),
    "Enduro": Anchors(0.0, 860.5),
    "FishingDerby": Anchors(-91.7, -38.7),
    "Freeway": Anchors(0.0, 29.6),
    "Frostbite": Anchors(65.2, 4334.7),
    "Gopher": Anchors(257.6, 2412.5),
    "Gravitar": Anchors(173.0, 3351.4),
    "Hero": Anchors(1027.0, 30826.4),
    "IceHockey": Anchors(-11.2, 0.9),
    "Jamesbond": Anchors(29.0, 302.8),
    "Kangaroo": Anchors(52.0, 3035.0),
    "Krull": Anchors(1598.0, 2665.5),
    "KungFuMaster": Anchors(258.5, 22736.3),
    "MontezumaRevenge": Anchors(0.0, 4753.3),
    "MsPacman": Anchors(307.3, 6951.6),
    "NameThisGame": Anchors(2292.3, 8049.0),
    "Phoenix": Anchors(761.4, 7242.6),
    "Pitfall": Anchors(-229.4, 6463.7),
    "Pong": Anchors(-20.7, 14.6),
    "PrivateEye": Anchors(24.9, 69571.3),
    "Qbert": Anchors(163.9, 13455.0),
    "Riverraid": Anchors(1338.5, 17118.0),
    "RoadRunner": Anchors(11.5, 7845.0),
    "Robotank": Anchors(2.2, 11.9),
    "Seaquest": Anchors(68.4, 42054.7),
    "Skiing": Anchors(-17098.1, -4336.9),
    "Solaris": Anchors(1236.3, 12326.7),
    "SpaceInvaders": Anchors(148.0, 1668.7),
    "StarGunner": Anchors(664.0, 10250.0),
    "Surround": Anchors(-10.0, 6.5),
    "Tennis": Anchors(-23.8, -8.3),
    "TimePilot": Anchors(3568.0, 5229.2),
    "Tutankham": Anchors(11.4, 167.6),
    "UpNDown": Anchors(533.4, 11693.2),
    "Venture": Anchors(0.0, 1187.5),
    "VideoPinball": Anchors(16256.9, 17667.9),
    "WizardOfWor": Anchors(563.5, 4756.5),
    "YarsRevenge": Anchors(3092.9, 54576.9),
    "Zaxxon": Anchors(32.5, 9173.3),
}
"""From DeepMind's DQN Zoo (github.com/google-deepmind/dqn_zoo, Apache-2.0)."""


class PaperResult(NamedTuple):
    """A game's line in Tables 2 and 3 of the BDQN paper, as printed."""

    bdqn: float
    ddqn: float
    ddqn_plus: float
    bootstrap: float
    noisynet: float
    cts: float
    pixel: float
    reactor: float
    human: float
    sc: float | None
    sc_plus: float
    steps: float
    auppr: float
    ddqn_ratio: float
    ddqn_plus_ratio: float
    human_ratio: float


_PAPER_TABLES = """
Amidar           5520   990    700   1270   1500   1030   620   1180  1700 22.9e6   4.4e6 100e6  2.8   5.58   7.88   3.25
Alien            3000  2900   2900   2440   2900   1900  1700   3500  6900      - 36.27e6 100e6  1.1   1.03   1.03   0.43
Assault          8840  2230   5020   8050   3100   2880  1250   3500  1500  1.6e6  24.3e6 100e6  2.9   3.96   1.76   5.89
Asteroids       14100   560    930   1030   2100   3950   900   1750 13100 58.2e6   9.7e6 100e6  6.8  25.17  15.16   1.08
Asterix         58400 11000  15150  19700     11   9550  1400   6200  8500  3.6e6   5.7e6 100e6  5.9   5.31   3.85   6.87
BeamRider        8700  4200   7600  23400  14700   7000  3000   3800  5800    4e6   8.1e6  70e6  2.1   2.07   1.14    1.5
BattleZone      65200 23200  24700  36700  11900   7970 10000  45000 38000 25.1e6  14.9e6  50e6  1.8   2.81   2.53   1.72
Atlantis       3.24e6 39700  64760  99400   7900  1.8e6 40000  9.5e6 29000  3.3e6   5.1e6  40e6  3.8 806.04 494.13 111.72
DemonAttack     11100  3800   9700  82600  26700  39300  1300   7000  3400    2e6  19.9e6  40e6  3.1   2.92   1.14   3.26
Centipede        7300  6400   4100   4550   3350   5400  1800   3500 12000      -   4.2e6  40e6 1.05   1.14   1.78   0.61
BankHeist         720   340    720   1210    640   1300   420   1100   720  2.1e6  10.1e6  40e6  2.5   2.11      1      1
CrazyClimber   124000 84000 102000 138000 121000 112900 75000 119000 35400 0.12e6   2.1e6  40e6  1.5   1.48   1.22    3.5
ChopperCommand  72500   500   4600   4100   5300   5100  2500   4800  9900  4.4e6   2.2e6  40e6  2.7    145  15.76   7.32
Enduro           1120   380    320   1590    910    690   190   2490   310 0.82e6   0.8e6  30e6    3   2.95    3.5   3.61
Pong               21 18.82     21   20.9     21   20.8    17     20   9.3  1.2e6   2.4e6   5e6  1.3   1.12      1   2.26
"""  # noqa: E501
BDQN_PAPER = {
    game: PaperResult._make(None if cell == "-" else float(cell) for cell in cells)
    for game, *cells in map(str.split, _PAPER_TABLES.strip().splitlines())
}
BDQN_PAPER_NOTES = (
    "Published values are from Tables 2 and 3 of Azizzadenesheli and Anandkumar, “Efficient "
    "Exploration through Bayesian Deep Q-Networks” (arXiv:1802.04412). Its human scores are from "
    "Mnih et al. (2015).",
    "One step in the authors' released code is 13 frames, not 4, so the published values cannot "
    "be read against a 4-frame run step for step. We found no independent reproduction of them.",
    "BDQN's 3.24M on Atlantis is the score of a game that is cut off at 400,000 frames, as each of "
    "the authors' last 100 was. The protocol bdqn_released has that cap. The default one stops at "
    "108,000 frames, which leaves about a quarter of the time to score.",
    "The values stand as printed. NoisyNet's 11 on Asterix is surely meant as 11k, and some "
    "ratios, such as those on Atlantis, do not follow from the paper's own scores.",
)


class DropoutResult(NamedTuple):
    """A game's line in Table 4 of the BDQN paper, as printed."""

    bdqn: float
    ddqn: float
    ddqn_plus: float
    dropout_ddqn: float
    random: float
    steps: float


BDQN_PAPER_DROPOUT = {
    "CrazyClimber": DropoutResult(124_000, 84_000, 102_000, 19_000, 11_000, 40e6),
    "Atlantis": DropoutResult(3.24e6, 39_700, 64_760, 7_700, 12_850, 40e6),
    "Enduro": DropoutResult(1_120, 380, 320, 270, 0, 30e6),
    "Pong": DropoutResult(21, 18.82, 21, -18, -20.7, 5e6),
}
BDQN_PAPER_DROPOUT_NOTE = (
    "The published scores of Dropout-DDQN and of random actions are from the paper's Table 4, "
    "which has four games. It takes the random ones from Mnih et al. (2015)."
)
