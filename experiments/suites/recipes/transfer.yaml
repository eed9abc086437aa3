# Teach the model `init` a new disease, from a share of the labelled patients. The vision encoder stays frozen.
format: 1
languages: [en]
scores_only: []
stages:
  - {stage: classifier, epochs: 10, batch_size: 8}
  - {stage: calibrate, refuse: false, only_validated: false}
  - {stage: joint, epochs: 5}
