# MySQL, Temporal, its Web UI and one worker. See docs/deploy.md.
name: bulkflow

x-wait: &wait
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 2m

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?see deploy/example.env}
      MYSQL_DATABASE: bulkflow
      MYSQL_USER: bulkflow
      MYSQL_PASSWORD: ${BULKFLOW_DB_PASSWORD:?see deploy/example.env}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see deploy/example.env}
    ports: ['127.0.0.1:3306:3306']
    volumes:
      - mysql:/var/lib/mysql
      - ./deploy/temporal-databases.sh:/docker-entrypoint-initdb.d/temporal-databases.sh:ro
    healthcheck:
      <<: *wait
      # Over TCP, which stays closed until the databases are made.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]

  schema:
    image: temporalio/admin-tools:1.31.2
    restart: on-failure:5
    depends_on:
      mysql: { condition: service_healthy }
    entrypoint: [/bin/sh, /temporal-schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?see deploy/example.env}
    volumes: ['./deploy/temporal-schema.sh:/temporal-schema.sh:ro']

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: mysql8
      DB_PORT: 3306
      MYSQL_SEEDS: mysql
      MYSQL_USER: temporal
      MYSQL_PWD: ${TEMPORAL_DB_PASSWORD:?see deploy/example.env}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
      # This cannot change after the first start.
      NUM_HISTORY_SHARDS: 512
    ports: ['127.0.0.1:7233:7233']
    volumes: ['./deploy/dynamic-config.yaml:/etc/temporal/dynamic-config.yaml:ro']
    healthcheck:
      <<: *wait
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  namespace:
    image: temporalio/admin-tools:1.31.2
    restart: on-failure:5
    depends_on:
      temporal: { condition: service_healthy }
    entrypoint: [/bin/sh, /temporal-namespace.sh]
    environment: &namespace
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: bulkflow
    volumes: ['./deploy/temporal-namespace.sh:/temporal-namespace.sh:ro']

  ui:
    image: temporalio/ui:2.53.0
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: bulkflow
    ports: ['127.0.0.1:8080:8080']
    healthcheck:
      <<: *wait
      test: [CMD, nc, -z, 127.0.0.1, '8080']

  worker:
    build: .
    restart: unless-stopped
    depends_on:
      mysql: { condition: service_healthy }
      namespace: { condition: service_completed_successfully }
    # Under a new name, a new container would wait for ever for the local jobs of the old one.
    hostname: bulkflow-worker
    # Reaps jobs whose runner has gone.
    init: true
    user: ${BULKFLOW_USER:?see deploy/example.env}
    environment:
      <<: *namespace
      # MySQL's login needs the server's key, which is safe to ask for on this private network.
      BULKFLOW_DATABASE_URL: mysql://bulkflow:${BULKFLOW_DB_PASSWORD:?see deploy/example.env}@mysql:3306/bulkflow?allowPublicKeyRetrieval=true
      BULKFLOW_HOME: ${BULKFLOW_HOME:?see deploy/example.env}
      # The user has no account in the image.
      HOME: /tmp
    volumes:
      # The command line uses the same folder, under the same path.
      - type: bind
        source: ${BULKFLOW_HOME:?see deploy/example.env}
        target: ${BULKFLOW_HOME:?see deploy/example.env}
        bind: { create_host_path: false }
    healthcheck:
      test: [CMD, bulkflow, doctor, --scheduler, local]
      interval: 30s
      timeout: 20s
      start_period: 1m

volumes:
  mysql:
