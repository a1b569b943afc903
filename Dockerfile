FROM python:3.11-slim AS base
ENV PATH=/opt/bidshade/venv/bin:$PATH \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1

FROM base AS build
WORKDIR /opt/build
RUN python -m venv /opt/build/tools \
    && /opt/build/tools/bin/pip install --quiet --no-cache-dir --no-compile "uv>=0.8" \
    && python -m venv --without-pip /opt/bidshade/venv
COPY requirements.txt ./
RUN tools/bin/uv pip install --python /opt/bidshade/venv --link-mode copy -r requirements.txt
COPY pyproject.toml README.md ./
COPY app app
RUN tools/bin/uv pip install --python /opt/bidshade/venv --link-mode copy --no-deps .
COPY deploy/docker/warm_up.py ./
COPY deploy/docker/entrypoint deploy/docker/processor.sh /opt/bidshade/
RUN . /opt/bidshade/processor.sh \
    && NUMBA_CACHE_DIR=/opt/bidshade/compiled python warm_up.py \
    && chmod -R a+rX /opt/bidshade \
    && chmod a+x /opt/bidshade/entrypoint \
    && mkdir /opt/build/data

FROM base
COPY --from=build /opt/bidshade /opt/bidshade
COPY --from=build --chown=10001:10001 /opt/build/data /var/lib/bidshade
ENV BIDSHADE_HOST=0.0.0.0 \
    BIDSHADE_DATA_DIR=/var/lib/bidshade \
    NUMBA_CACHE_DIR=/tmp/bidshade-compiled
USER 10001:10001
WORKDIR /var/lib/bidshade
EXPOSE 8000 8001
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('BIDSHADE_PORT') or 8000), timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["/opt/bidshade/entrypoint"]
CMD ["serve"]
