ARG NODE_IMAGE=node:24-alpine

# The bundle is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.ts scripts/
COPY src src
RUN npm run build

FROM ${NODE_IMAGE}
# git, ssh and kustomize serve Git mode. tini passes signals on, and reaps what git leaves behind.
RUN apk add --no-cache git openssh-client kustomize tini \
  && ln -s /opt/restamp/restamp.js /usr/local/bin/restamp
COPY --from=build /build/dist /opt/restamp
# The root is read-only in a pod, and OpenShift runs it under a uid that has no home.
ENV HOME=/tmp
# Node's notices about dependencies would put lines that are not JSON into the log.
ENV NODE_OPTIONS=--no-deprecation
# By number, so that the kubelet can tell that it is not root.
USER 1000:1000
EXPOSE 9090
ENTRYPOINT ["tini", "--", "restamp"]
CMD ["run"]
