title: RLSPO's number of draws
description: >-
  The RLSPO paper's Figure 1c: RiverSwim with the largest of M = 1, 5, 25 and 100 noise draws.
view:
  by: samples
  x: episodes
  band: std
  line: [optimal]
sizes:
  small:
    cost: 12 runs. About 20 seconds on one core.
    launch: &small
      agents:
        - {algorithm: rlspo, grid: {samples: [1, 5, 25, 100]}}
      environments: [RiverSwim]
      seeds: [0, 1, 2]
      episodes: 1000
  full:
    cost: 80 runs. About two minutes on one core.
    launch:
      <<: *small
      seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
