# From the repository's root: docker build -f docker/Dockerfile -t yardmaster .
FROM node:26-trixie AS build
USER node
WORKDIR /home/node/source
COPY --chown=node:node . .
RUN npm ci --no-audit --no-fund
RUN npm pack && mkdir ../app && tar -xzf yardmaster-*.tgz --strip-components=1 -C ../app
# The tarball's libraries, at the versions of the lock file, and without what only a compiler reads.
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && rm -rf node_modules/@yardmaster node_modules/.bin node_modules/better-sqlite3/deps node_modules/better-sqlite3/src \
 && rm node_modules/better-sqlite3/prebuilds/darwin-* node_modules/better-sqlite3/prebuilds/win32-* node_modules/better-sqlite3/prebuilds/linuxmusl-* \
 && find node_modules -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete \
 && mv node_modules docker/health.mjs ../app \
 && mkdir ../app/bin && ln -s ../packages/cli/bin/yardmaster.js ../app/bin/yardmaster

FROM node:26-trixie-slim
COPY --from=build --chown=root:root /home/node/app /app
RUN install -d -o node -g node /data /files
WORKDIR /data
ENV NODE_ENV=production PATH=/app/bin:$PATH \
    YARDMASTER_DATA=/data YARDMASTER_FILES=/files YARDMASTER_HOST=0.0.0.0 YARDMASTER_HTTP_PORT=8080
# The user "node", as a number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /data /files
EXPOSE 8080 8020
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["node", "/app/health.mjs"]
ENTRYPOINT ["yardmaster"]
CMD ["start"]
