# Needs the programs that "make build" writes. "make image" does both.
ARG BASE=debian:bookworm-slim
FROM $BASE

# A base that has the packages already needs no network.
COPY deploy/packages /usr/share/bricklayer/packages
RUN packages=$(cat /usr/share/bricklayer/packages) \
 && if ! dpkg-query -s $packages >/dev/null 2>&1; then \
      apt-get update -q \
      && DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends $packages \
      && rm -rf /var/lib/apt/lists/*; \
    fi

COPY bin/glusterd2 bin/glustercli /usr/local/bin/

EXPOSE 24007 24008 2379 2380
CMD ["glusterd2"]
