name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  check-tag:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: The tag names the package's version and a changelog section
        run: |
          version="$(jq -r .version package.json)"
          test "$GITHUB_REF_NAME" = "v$version"
          grep -qF "## [$version]" CHANGELOG.md

  test:
    needs: check-tag
    uses: ./.github/workflows/ci.yml

  publish:
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Name the repository, which provenance requires
        run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - name: Publish, as npm's trusted publisher
        run: npm publish --provenance --access public
