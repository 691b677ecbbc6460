# On a cluster:  grader class grader-config.yaml
# Anywhere else: grader class grader-config.yaml --local
grader:
  grades_file: leaderboard.json
  pseudonyms: true

assignments:
  - name: primes
    submissions_dir: submissions
    tasks:
      - name: correctness
        assignment: primes
        blocking: true

      - name: speed
        test_script_path: speed.sh
        memory: 512M
        slurm_backend:
          config:
            timeout_min: 5
            mem_gb: 1
            cpus_per_task: 1
