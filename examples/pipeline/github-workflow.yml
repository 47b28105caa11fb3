# Copy this to .github/workflows/holdfast.yml, and the rest of this folder to the top of your repository.
# The runner needs holdfast and gh, and must reach a node.
name: holdfast
on:
  pull_request:
  push:
    branches: [main]
env:
  HOLDFAST_URL: ${{ vars.HOLDFAST_URL }}
  HOLDFAST_TOKEN: ${{ secrets.HOLDFAST_TOKEN }}
jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - run: ./review manifests repo=storage > comment.md
      - run: gh pr comment "$NUMBER" --body-file comment.md
        env:
          NUMBER: ${{ github.event.number }}
          GH_TOKEN: ${{ github.token }}
  deploy:
    if: github.event_name == 'push'
    runs-on: self-hosted
    permissions: {contents: read}
    concurrency: holdfast-deploy # one at a time
    steps:
      - uses: actions/checkout@v4
      - run: ./deploy manifests repo=storage "commit $GITHUB_SHA"
