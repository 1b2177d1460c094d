title: RLSPO and OPPO on low-rank MDPs
description: >-
  The RLSPO paper's Figure 3 on random MDPs of rank 5, whose features are dense, by exact regret and
  pooled over four MDPs. The paper calls its MDPs low-rank and gives no rank, so 5 is ours. The small
  size runs settings that were tuned at full rank. The full one runs a grid on five seeds.
view:
  metric: regret
  goal: min
  pool: [mdp_seed]
  reduce: best
  x: episodes
  band: std
sizes:
  small:
    cost: 16 runs. About three minutes on one core.
    launch:
      agents:
        - {algorithm: rlspo}
        - {algorithm: rlspo, label: rlspo with σ₂² = d, preset: paper}
        - {algorithm: oppo}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus}
      environments: &mdps
        - {name: RandomMDP, params: {rank: 5}, grid: {mdp_seed: [0, 1, 2, 3]}}
      seeds: [0]
      episodes: 1000
  full:
    cost: 960 runs. About two and a half hours on one core.
    launch:
      agents:
        - algorithm: rlspo
          grid: &noises
            transition_variance: &decades [0.001, 0.01, 0.1, 1, 10]
            learning_rate: &rates [0.03, 0.1, 0.3]
        - {algorithm: rlspo, label: rlspo with σ₂² = d, preset: paper, grid: *noises}
        - algorithm: oppo
          grid: {bonus_scale: *decades, learning_rate: *rates}
        - {algorithm: oppo, label: oppo without bonus, preset: no_bonus, grid: {learning_rate: *rates}}
      environments: *mdps
      seeds: [0, 1, 2, 3, 4]
      episodes: 1000
