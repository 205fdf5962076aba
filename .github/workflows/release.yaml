name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  version:
    runs-on: ubuntu-24.04
    outputs:
      number: ${{ steps.version.outputs.number }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: version
        name: Check that every file has the tag's version
        run: |
          number=${GITHUB_REF_NAME#v}
          test "$(jq -r .version package.json)" = "$number"
          grep -Fx "version: $number" plugin.yaml
          grep -Fx "version: $number" manifests/chart/Chart.yaml
          grep -Fx "appVersion: $number" manifests/chart/Chart.yaml
          grep -Fx "## $number" CHANGELOG.md
          echo "number=$number" >> "$GITHUB_OUTPUT"

  image-and-chart:
    needs: [test, version]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
      id-token: write
      attestations: write
    env:
      VERSION: ${{ needs.version.outputs.number }}
      IMAGE: ${{ vars.REGISTRY_HOST }}/${{ vars.REGISTRY_PATH }}/helm-guard
      CHARTS: ${{ vars.REGISTRY_HOST }}/${{ vars.REGISTRY_PATH }}/charts
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      # Helm reads Docker's credentials too.
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY_HOST }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_TOKEN || github.token }}
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          push: true
          sbom: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - id: chart
        name: Publish the chart, with that image as its default
        shell: bash
        run: |
          yq -i '.image.repository = strenv(IMAGE) | (.image.repository | key) head_comment = ""' manifests/chart/values.yaml
          helm package manifests/chart
          helm push "helm-guard-$VERSION.tgz" "oci://$CHARTS" 2>&1 | tee pushed.txt
          sed -n 's/^Digest: /digest=/p' pushed.txt >> "$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.CHARTS }}/helm-guard
          subject-digest: ${{ steps.chart.outputs.digest }}
          push-to-registry: true

  npm:
    needs: [test, version]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm ci --ignore-scripts
      # npm accepts provenance only if the package names the repository that built it.
      - run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: npm publish --provenance --access public
