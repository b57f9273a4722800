name: Restamp diff
description: Comments on a pull request with the workloads that it will restart

inputs:
  args:
    description: More arguments for `restamp diff`, separated by spaces, such as `--check --path clusters/prod`
    default: ""
  name:
    description: Tells this step's comment from another's, where one pull request gets several
    default: default
  token:
    description: A token that may write to pull requests
    default: ${{ github.token }}

outputs:
  exit-code:
    description: The exit code of `restamp diff`
    value: ${{ steps.diff.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Build Restamp
      shell: bash
      working-directory: ${{ github.action_path }}/../..
      run: npm ci --ignore-scripts && npm run build

    # The token is not in this step's environment, since the step renders the pull request's files.
    - name: Compare the manifests
      id: diff
      shell: bash
      env:
        RANGE: ${{ github.event.pull_request.base.sha }}...${{ github.event.pull_request.head.sha }}
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        code=0
        node "$GITHUB_ACTION_PATH/../../dist/restamp.js" diff "$RANGE" $ARGS --output markdown > "$RUNNER_TEMP/restamp.md" || code=$?
        cat "$RUNNER_TEMP/restamp.md" >> "$GITHUB_STEP_SUMMARY"
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"

    # A pull request from a fork or from Dependabot gets a token that cannot write. Its report is in the job's summary.
    - name: Post the comment
      shell: bash
      continue-on-error: true
      working-directory: ${{ github.action_path }}/../..
      env:
        COMMENT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        NAME: ${{ inputs.name }}
      run: node --import tsx integrations/comment.ts github "$RUNNER_TEMP/restamp.md" "$NAME"

    - name: Exit as restamp diff did
      shell: bash
      env:
        CODE: ${{ steps.diff.outputs.exit-code }}
      run: exit "$CODE"
