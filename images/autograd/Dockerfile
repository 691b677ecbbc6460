# An autograd worker. From the repository's root, after scripts/build:
#   docker build --tag autograd --file images/autograd/Dockerfile dist
# Any base that has apt will do. Init commands may call apt-get and adduser, as they could under autograd.
ARG BASE=debian:stable-slim
FROM $BASE

# The package lists stay, because existing init commands install without an update.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        adduser ca-certificates git openssh-client tini \
    && mkdir -p /opt/autograd/_conf /opt/autograd/_ssh

COPY runner grader /usr/local/bin/
ENV AUTOGRAD_ROOT=/opt/autograd

# tini passes SIGTERM on, and reaps what init commands leave behind.
ENTRYPOINT ["tini", "--", "grader", "autograd"]
CMD ["serve"]
