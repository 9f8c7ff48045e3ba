# Dagster's settings. A `dagster.yaml` beside a workspace's `sedd.toml` takes this file's place.
telemetry:
  enabled: false

nux:
  enabled: false

# Capturing each step's output starts a process a step and hides the progress bars.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# By default, a run waits up to five seconds in an empty queue.
run_queue:
  dequeue_interval_seconds: 1

retention:
  sensor:
    purge_after_days:
      skipped: 1
