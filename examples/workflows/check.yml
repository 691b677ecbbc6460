# For a course's own repository, as .github/workflows/check.yml. On every push it checks each assignment, and keeps
# the zips to upload to Gradescope. Keep that repository private: the log and the zips show the hidden tests.
name: Check assignments
on: [push, pull_request]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The wheel is committed in tools/, so that the course picks the moment to upgrade.
      - name: Install runner and grader
        run: |
          pipx install tools/runner_grader-*.whl

      # Add a step here for any tool that your tests need and GitHub's machines lack, such as valgrind.

      - name: Check and package
        run: |
          mkdir zips
          status=0
          for file in */assignment.toml; do
            folder=$(dirname "$file")
            grader check "$folder" && grader package gradescope "$folder" --output "zips/$folder.zip" || status=1
          done
          exit "$status"

      - uses: actions/upload-artifact@v4
        with:
          name: autograders
          path: zips
