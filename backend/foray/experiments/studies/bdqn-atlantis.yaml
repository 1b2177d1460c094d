title: Atlantis with no episode cap
description: >-
  The BDQN paper's Figures 6 and 7: with the limit on a game's length lifted, it reports scores of
  tens of millions from about 15M steps. The small size only shows the set-up; no game in it comes
  near the cap.
view:
  log: true
  runs: true
  window: 1
sizes:
  small:
    cost: 400k steps with the quick preset. Over an hour on one core; much less on a GPU.
    launch:
      agents:
        - {algorithm: bdqn, preset: quick}
      environments: &uncapped
        - {name: Atlantis, params: {max_episode_frames: 0}}
      seeds: [0]
      steps: 400000
  full:
    cost: 200M steps on one emulator each, as in the paper. A few GPU-days.
    launch:
      agents:
        - {algorithm: bdqn, preset: paper}
      environments: *uncapped
      seeds: [0, 1, 2, 3, 4]
      steps: 40000000
