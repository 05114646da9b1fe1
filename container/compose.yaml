# One broker with elman beside it: docker compose -f container/compose.yaml up --build
name: elman

services:
  kafka:
    image: apache/kafka:3.9.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1

  elman:
    image: elman
    build: ..
    # For the order of stopping. elman waits for Kafka by itself.
    depends_on: [kafka]
    # The node's id. Docker would choose a new one for each container.
    hostname: elman-1
    environment:
      ELMAN_KAFKA__BOOTSTRAP_SERVERS: kafka:9092
      ELMAN_KAFKA__RETENTION_MS_MIN: 1d
      ELMAN_KAFKA__RETENTION_MS_OPTIMAL: 3d
      ELMAN_KAFKA__RETENTION_MS_MAX: 7d
    # The probes and /metrics. Leave out the address to let other hosts scrape.
    ports: ["127.0.0.1:8951:8951"]
    volumes: ["elman-state:/var/lib/elman"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  elman-state:
