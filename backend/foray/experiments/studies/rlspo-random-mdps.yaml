title: RLSPO and OPPO on random MDPs
description: >-
  The RLSPO paper's Figure 3, by exact regret, pooled over four MDPs. The small size runs each
  algorithm's tuned setting. The full one runs a grid on five seeds, so its Grid tab gives Figure 4,
  and also has RLSPO with the paper's σ₂² = d. For MDPs of low rank, see rlspo-low-rank.
view:
  metric: regret
  goal: min
  pool: [mdp_seed]
  reduce: best
  x: episodes
  band: std
sizes:
  small:
    cost: 12 runs. About two minutes on one core.
    launch:
      agents:
        - {algorithm: rlspo}
        - {algorithm: oppo}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus}
      environments: &mdps
        - {name: RandomMDP, grid: {mdp_seed: [0, 1, 2, 3]}}
      seeds: [0]
      episodes: 1000
  full:
    cost: 1,260 runs. About three hours on one core.
    launch:
      agents:
        - algorithm: rlspo
          grid: {transition_variance: &decades [0.001, 0.01, 0.1, 1, 10], learning_rate: &rates [0.03, 0.1, 0.3]}
        - algorithm: rlspo
          label: rlspo with σ₂² = d
          preset: paper
          grid: {transition_variance: *decades, learning_rate: *rates}
        - algorithm: oppo
          grid: {bonus_scale: *decades, learning_rate: *rates}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus, grid: {learning_rate: *rates}}
        - algorithm: pomd
          grid: {bonus_scale: [0.000003, 0.00003, 0.0003, 0.003, 0.03], learning_rate: *rates}
      environments: *mdps
      seeds: [0, 1, 2, 3, 4]
      episodes: 1000
