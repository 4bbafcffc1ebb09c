# The paper's Table 2: 18 settings, 10 seeds each.
#   mindcraft sweep table2 --data-dir data --workdir runs/table2
# Inputs come first, so that consecutive settings share the views that are on the device.
base: paper_transformer
seeds: 10
grid:
  inputs: [D, D+V, V]
  core: [lstm, transformer]
  task: [status, knowledge, task]
