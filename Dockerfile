ARG BASE_IMAGE=node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build

FROM ${BASE_IMAGE}
WORKDIR /app
# Every other library is bundled into dist.
COPY --from=build /app/node_modules/piscina node_modules/piscina
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["serve"]
