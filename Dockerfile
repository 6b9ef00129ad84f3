# Temporal's native module needs glibc, so Alpine will not do.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/bulkflow
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.js scripts/bundle-cli.js scripts/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# The native module takes its certificate authorities from the system.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/bulkflow
COPY --from=build /opt/bulkflow/package.json ./
COPY --from=build /opt/bulkflow/node_modules node_modules
COPY --from=build /opt/bulkflow/dist dist
RUN ln -s /opt/bulkflow/dist/cli/main.js /usr/local/bin/bulkflow
USER node
ENTRYPOINT ["bulkflow"]
CMD ["worker"]
