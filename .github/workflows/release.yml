# `npm version VERSION && git push --follow-tags` starts a release. The repository needs these settings:
#   variable REGISTRY          the registry's host
#   variable REGISTRY_PATH     the organisation there, in lower case
#   secrets REGISTRY_USERNAME and REGISTRY_PASSWORD
#   variable PUBLISH_TO_NPM    `true`, once npm trusts this workflow as the publisher and package.json has `repository`
#   private vulnerability reporting, which SECURITY.md points to
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      # Signatures are keyless: their certificate names this workflow and the tag.
      id-token: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_PATH: ${{ vars.REGISTRY_PATH }}
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/restamp
      CHARTS: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/charts
      PRERELEASE: ${{ contains(github.ref_name, '-') }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          package-manager-cache: false

      - name: Check the settings and the tag before anything is pushed
        run: |
          : "${REGISTRY:?set this repository variable}" "${REGISTRY_PATH:?set this repository variable}"
          npm run release -- --tag "$GITHUB_REF_NAME" --image "$IMAGE"
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"

      - uses: sigstore/cosign-installer@v4.1.2
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      # Helm and cosign read Docker's credentials too.
      - uses: docker/login-action@v4
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}

      - name: Build and push the image
        id: image
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.version=${{ env.VERSION }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          provenance: mode=max
          push: true

      - name: Build and push the variant for write-back
        id: git-image
        uses: docker/build-push-action@v7
        with:
          context: .
          target: git
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}-git
          labels: |
            org.opencontainers.image.version=${{ env.VERSION }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          sbom: true
          provenance: mode=max
          push: true

      - name: Build the files, and sign them and the images
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
          GIT_DIGEST: ${{ steps.git-image.outputs.digest }}
        run: |
          npm run release -- --tag "$GITHUB_REF_NAME" --image "$IMAGE" --digest "$DIGEST"
          for digest in "$DIGEST" "$GIT_DIGEST"; do
            cosign sign --yes --recursive "$IMAGE@$digest"
            cosign attest --yes --type spdxjson --predicate "release/restamp-$VERSION.spdx.json" "$IMAGE@$digest"
          done
          cosign sign-blob --yes --bundle release/SHA256SUMS.sigstore.json release/SHA256SUMS

      - name: Push and sign the chart
        shell: bash
        run: |
          helm push "release/restamp-chart-$VERSION.tgz" "oci://$CHARTS" 2>&1 | tee "$RUNNER_TEMP/pushed"
          cosign sign --yes "$CHARTS/restamp@$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/pushed")"

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes --prerelease="$PRERELEASE"

      - name: Publish the npm package
        if: vars.PUBLISH_TO_NPM == 'true'
        env:
          DIST_TAG: ${{ env.PRERELEASE == 'true' && 'next' || 'latest' }}
        run: npm publish "./release/restamp-$VERSION.tgz" --tag "$DIST_TAG"
