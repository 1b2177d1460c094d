title: RLSPO, OPPO and POMD on RiverSwim
description: >-
  The RLSPO paper's Figures 1a, 1b and 2: each algorithm at its best, on average over its settings,
  and across a 10⁴ range of its exploration parameter. The paper gives no grids, so these are ours.
  The full size also has RLSPO with the paper's σ₂² = d.
view:
  view: grid
  x: episodes
  band: std
  line: [optimal]
sizes:
  small:
    cost: 64 runs. About two minutes on one core.
    launch:
      agents:
        - algorithm: rlspo
          grid: {transition_variance: &decades [0.001, 0.01, 0.1, 1, 10], learning_rate: &few [0.1, 1]}
        - algorithm: oppo
          grid: {bonus_scale: *decades, learning_rate: *few}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus, grid: {learning_rate: *few}}
        - algorithm: pomd
          grid: {bonus_scale: &lower [0.00001, 0.0001, 0.001, 0.01, 0.1], learning_rate: *few}
      environments: [RiverSwim]
      seeds: [0, 1]
      episodes: 1000
  full:
    cost: 1,680 runs. About 45 minutes on one core.
    launch:
      agents:
        - algorithm: rlspo
          grid: {transition_variance: *decades, learning_rate: &rates [0.03, 0.1, 0.3, 1]}
        - algorithm: rlspo
          label: rlspo with σ₂² = d
          preset: paper
          grid: {transition_variance: *decades, learning_rate: *rates}
        - algorithm: oppo
          grid: {bonus_scale: *decades, learning_rate: *rates}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus, grid: {learning_rate: *rates}}
        - algorithm: pomd
          grid: {bonus_scale: *lower, learning_rate: *rates}
      environments: [RiverSwim]
      seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      episodes: 1000
