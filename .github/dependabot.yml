version: 2
updates:
  - package-ecosystem: npm
    directory: /
    schedule:
      interval: weekly
    commit-message:
      prefix: build
    groups:
      pi:
        patterns: ["@earendil-works/*", "typebox", "jiti"]
    ignore:
      # The oldest supported pi, kept for the tests.
      - dependency-name: "@mariozechner/pi-coding-agent"
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    commit-message:
      prefix: ci
