"""Episodes to solve DeepSea against its size, from run folders.

python -m benchmarks.deep_learning.figure runs/deep-sea* --out docs/images/deep-sea.png
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from benchmarks.deep_learning.runs import read
from foray_worker.training.solving import episodes_to_solve

COLOURS = "#0072b2", "#009e73", "#e69f00", "#cc79a7"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("roots", type=Path, nargs="+")
parser.add_argument("--out", type=Path, required=True)
args = parser.parse_args()

points = defaultdict(list)
for described in sorted(path for root in args.roots for path in root.glob("*/run.json")):
    info, columns = read(described.parent)
    if info.status == "succeeded":
        solved = episodes_to_solve(columns[:, 1])
        points[info.label].append((info.environment_params["size"], solved or len(columns), solved))

figure, axes = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")
for index, (label, rows) in enumerate(sorted(points.items())):
    sizes, episodes, solved = np.array(rows, float).T
    sizes += 0.3 * (index - 1.5)
    met = ~np.isnan(solved)
    axes.plot(sizes[met], episodes[met], "o", color=COLOURS[index], label=label, markersize=4)
    axes.plot(sizes[~met], episodes[~met], "^", color=COLOURS[index], fillstyle="none")
axes.plot([], [], "^", color="grey", fillstyle="none", label="not solved within the budget")
axes.set(xlabel="DeepSea size", ylabel="episodes to solve")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, fontsize=8, loc="lower right")
figure.savefig(args.out, dpi=120)
