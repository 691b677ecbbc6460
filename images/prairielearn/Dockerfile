# An external grader for PrairieLearn. From the top of the repository, after scripts/build:
#   docker build -f images/prairielearn/Dockerfile --build-arg PACKAGES="gcc valgrind" -t grader-prairielearn .
# It grades /grade/student with the assignment in /grade/tests.
ARG BASE=ubuntu:24.04
FROM ${BASE}

ARG PACKAGES="gcc g++ make python3 valgrind"
COPY images/install-packages images/install-python-packages /usr/local/sbin/
RUN sh /usr/local/sbin/install-packages ${PACKAGES}

COPY dist/runner dist/grader /usr/local/bin/
RUN chmod 755 /usr/local/bin/runner /usr/local/bin/grader && runner --version && grader --version

ENV LANG=C.UTF-8
ENTRYPOINT ["/usr/local/bin/grader", "prairielearn"]
