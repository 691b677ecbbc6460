# A made-up class from Canvas. Run `grader class` in this folder.
assignments:
  - name: lab1
    submissions_dir: submissions # or the zip, as Canvas gave it to you
    gradebook: { file: grades.csv, column: Lab 1 }
    adjustments: changes.csv
    return_dir: back
    tasks:
      - name: tests
        assignment: lab1
