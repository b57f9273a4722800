# Comments on a merge request with the workloads that it will restart. It needs the masked CI/CD variable
# COMMENT_TOKEN, a project access token with the `api` scope, since a job's own token cannot write comments.
spec:
  inputs:
    source:
      description: The Git URL of Restamp
    ref:
      description: The branch or tag of Restamp to build
      default: main
    args:
      description: More arguments for `restamp diff`, separated by spaces, such as `--check --path clusters/prod`
      default: ""
    stage:
      default: test
---
restamp-diff:
  stage: $[[ inputs.stage ]]
  image: node:24-alpine
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.restamp-cache
    SOURCE: $[[ inputs.source ]]
    REF: $[[ inputs.ref ]]
    ARGS: $[[ inputs.args ]]
  cache:
    key: restamp-charts
    paths: [.restamp-cache]
    when: always
  before_script:
    - apk add --no-cache git helm kustomize
    - export TOOL="$(mktemp -d)"
    - git clone --quiet --depth=1 --branch="$REF" -- "$SOURCE" "$TOOL"
    - (cd "$TOOL" && npm ci --ignore-scripts && npm run build)
  script:
    - |
      set -f
      code=0
      env -u COMMENT_TOKEN node "$TOOL/dist/restamp.js" diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" $ARGS --output markdown > "$TOOL/restamp.md" || code=$?
      cat "$TOOL/restamp.md"
      # A fork's pipeline has no token. Its report is in the log above.
      (cd "$TOOL" && node --import tsx integrations/comment.ts gitlab restamp.md "$CI_JOB_NAME") || true
      exit "$code"
