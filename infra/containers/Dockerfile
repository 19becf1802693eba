# From the root of a checkout: docker build -f infra/containers/Dockerfile -t stackhand .
FROM node:22.22.0-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm pack && tar -xzf stackhand-*.tgz && npm prune --omit=dev --ignore-scripts && mv node_modules package/

FROM node:22.22.0-bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY --from=pulumi/pulumi-base:3.125.0 /pulumi/bin/pulumi /usr/local/bin/
COPY --from=build /source/package /opt/stackhand
RUN ln -s /opt/stackhand/infra/toolchain/stackhand.js /usr/local/bin/stackhand \
  && install -d -o node -g node /etc/stackhand/.stackhand
ENV STACKHAND_CONFIG=/etc/stackhand/stackhand.yaml STACKHAND_TOOLS=/tmp/stackhand
USER 1000:1000
EXPOSE 8700
# tini collects the engines that a killed runner leaves.
ENTRYPOINT ["tini", "--", "stackhand"]
CMD ["serve", "--host", "0.0.0.0"]
