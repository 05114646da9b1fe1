# Any image with Python 3.11 or newer and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# For a build without a network: --no-index --find-links DIR
ARG PIP_OPTIONS=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY elman elman
RUN python3 -m venv /opt/elman \
    && /opt/elman/bin/pip install --no-cache-dir --disable-pip-version-check ${PIP_OPTIONS} \
        --constraint constraints.txt . \
    && /opt/elman/bin/pip uninstall --yes --quiet pip setuptools
COPY container/healthcheck.py LICENSE /opt/elman/
RUN chmod -R a+rX /opt/elman

FROM ${BASE}
LABEL org.opencontainers.image.title="elman" \
      org.opencontainers.image.description="Keeps the retention of Kafka topics inside a policy" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/elman /opt/elman
# Group 0 may write too, for platforms that choose the user id themselves.
RUN install -d -o 10001 -g 0 -m 0770 /var/lib/elman

# Probes and metrics are on all interfaces. The admin API keeps its default, 127.0.0.1:8950.
ENV PATH=/opt/elman/bin:$PATH \
    ELMAN_ADMIN__METRICS_ADDRESS=:8951
USER 10001:10001
VOLUME /var/lib/elman
EXPOSE 8951
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s CMD ["python3", "-I", "/opt/elman/healthcheck.py"]
ENTRYPOINT ["elman"]
CMD ["run"]
