# runner and grader on a Gradescope base image. From the top of the repository, after scripts/build:
#   docker build -f images/gradescope/Dockerfile --build-arg PACKAGES="gcc valgrind" -t grader-gradescope .
# An assignment's own image starts from this one, and copies the assignment to /autograder/source.
ARG BASE=gradescope/autograder-base
FROM ${BASE}

ARG PACKAGES=""
COPY images/install-packages images/install-python-packages /usr/local/sbin/
RUN sh /usr/local/sbin/install-packages ${PACKAGES}

COPY dist/runner dist/grader /usr/local/bin/
COPY run_autograder /autograder/
RUN chmod 755 /usr/local/bin/runner /usr/local/bin/grader /autograder/run_autograder && runner --version && grader --version

# The base image's ENTRYPOINT and CMD start Gradescope's harness, so they must stay as they are.
