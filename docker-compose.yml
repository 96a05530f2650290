# docker compose up                           the service, on port 8000
# docker compose --profile monitoring up      with Prometheus on 9090, and Grafana on 3000
# docker compose --profile replicas up proxy  replicas behind nginx, on port 8080
# docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
name: swincap

x-service: &service
  build:
    context: .
    target: cpu
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
      EXTRAS: ${EXTRAS:-}
      MODELS: ${MODELS:-en en-fast en-large en-detailed}
  environment:
    SWINCAP_STORE: /models
    SWINCAP_MODEL: ${SWINCAP_MODEL:-en}
    SWINCAP_API_KEY: ${SWINCAP_API_KEY:-}
    SWINCAP_CORS_ORIGINS: ${SWINCAP_CORS_ORIGINS:-}
    SWINCAP_BANNED_WORDS: ${SWINCAP_BANNED_WORDS:-}
  volumes:
    - ./models:/models:ro
  read_only: true
  tmpfs:
    - /tmp # for exporting an encoder that the image does not hold
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 4g
  restart: unless-stopped
  stop_grace_period: 45s # the drain, then the request deadline of 30 s

services:
  swincap:
    <<: *service
    ports:
      - ${SWINCAP_BIND:-127.0.0.1}:8000:8000

  replica:
    <<: *service
    profiles: [replicas]
    cpus: ${SWINCAP_REPLICA_CPUS:-1}
    deploy:
      replicas: ${SWINCAP_REPLICAS:-2}

  proxy:
    profiles: [replicas]
    image: nginx:1.28-alpine
    depends_on:
      replica:
        condition: service_healthy
    ports:
      - ${SWINCAP_BIND:-127.0.0.1}:8080:8080
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    restart: unless-stopped
    stop_grace_period: 45s

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/swincap.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/swincap.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/swincap.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  prometheus:
  grafana:
