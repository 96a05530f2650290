# RAY_USAGE_STATS_ENABLED=0 serve run deploy/ray.yaml
http_options:
  host: 127.0.0.1 # 0.0.0.0 to take requests from other machines
  port: 8000
  request_timeout_s: 40 # longer than the service's own deadline

applications:
  - name: swincap
    import_path: app.ray_serve:build
    args: # the service's settings, such as store, model or api_key
      threads: 1 # keep equal to num_cpus, which Ray books but does not enforce
    deployments:
      - name: swincap
        ray_actor_options:
          num_cpus: 1
          num_gpus: 0 # so replicas use the CPU even beside a GPU; 0.25 puts four on each GPU
        autoscaling_config:
          min_replicas: 2
          max_replicas: 16
          target_ongoing_requests: 8 # on a GPU, about 64
        max_ongoing_requests: 32 # on a GPU, about 128
        max_queued_requests: 64 # in each proxy; past it, Ray answers 503
        graceful_shutdown_timeout_s: 45
