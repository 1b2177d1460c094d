title: RLSPO, OPPO and POMD on RiverSwim, tuned alike
description: >-
  The RLSPO paper's Figure 1a with equal tuning: each agent gets the same search, and its winner is
  reported on seeds that the search never saw. The search is random, so that the Tuning tab gives a
  fair picture of how easy each agent is to tune. The full size also has RLSPO with the paper's
  σ₂² = d, and OPPO without bonus.
view:
  x: episodes
  band: std
  line: [optimal]
sizes:
  small:
    cost: 63 runs. About two minutes on one core.
    launch:
      agents:
        - &rlspo {algorithm: rlspo, search: default}
        - &oppo {algorithm: oppo, search: default}
        - &pomd {algorithm: pomd, search: default}
      environments: [RiverSwim]
      seeds: [0, 1, 2, 3, 4]
      episodes: 1000
      tuning: {trials: 8, seeds: [100, 101], sampler: random}
  full:
    cost: 400 runs. About 12 minutes on one core.
    launch:
      agents:
        - *rlspo
        - {algorithm: rlspo, label: rlspo with σ₂² = d, preset: paper, search: default}
        - *oppo
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus, search: default}
        - *pomd
      environments: [RiverSwim]
      seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      episodes: 1000
      tuning: {trials: 20, seeds: [100, 101, 102], sampler: random}
