//! `grader class`: a whole class, on local cores or SLURM.
