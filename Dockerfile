# The default image holds Node and the bundle. `--target git` builds the variant for write-back.

# The default image's base. It has no shell, and Node is at /nodejs/bin/node.
ARG DISTROLESS_IMAGE=gcr.io/distroless/nodejs24-debian13:latest
# Any Debian-based image with node and npm will do, such as a mirror's or one pinned by digest.
ARG NODE_IMAGE=node:24-bookworm-slim
# Debian has no kustomize package. Its own image has the program at /app/kustomize.
ARG KUSTOMIZE_IMAGE=registry.k8s.io/kustomize/kustomize:v5.8.1

FROM ${KUSTOMIZE_IMAGE} AS kustomize

# The bundle is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build
# The bundle's first line asks for /usr/bin/env, which the distroless base lacks, so that image gets a launcher.
RUN printf '#!/nodejs/bin/node\nimport("/opt/restamp/restamp.js");\n' > launcher && chmod 755 launcher

FROM ${NODE_IMAGE} AS git
# tini passes signals on, and reaps the processes that git leaves behind.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
  && ln -s /opt/restamp/restamp.js /usr/local/bin/restamp
COPY --from=kustomize /app/kustomize /usr/local/bin/
COPY --from=build /build/LICENSE /build/dist /opt/restamp/
# The root is read-only in a pod, and OpenShift runs it under a uid that has no home. Node's notices about
# dependencies would put lines that are not JSON into the log.
ENV HOME=/tmp NODE_OPTIONS=--no-deprecation
# The user is given by number, so that the kubelet can tell that it is not root.
USER 1000:1000
EXPOSE 9090
ENTRYPOINT ["tini", "--", "restamp"]
CMD ["run"]

# The last stage is the one that is built by default. Its settings are those of the variant above.
FROM ${DISTROLESS_IMAGE}
COPY --from=build /build/launcher /usr/local/bin/restamp
COPY --from=build /build/LICENSE /build/dist /opt/restamp/
ENV HOME=/tmp NODE_OPTIONS=--no-deprecation
USER 1000:1000
EXPOSE 9090
ENTRYPOINT ["restamp"]
CMD ["run"]
