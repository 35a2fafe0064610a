# One image for the scheduler, the workers and the client. From the source folder:
#   docker build -f deploy/Dockerfile -t bigspace:0.1.0 .
FROM python:3.12-slim

ARG MODEL=en_core_web_sm
ENV BIGSPACE_CACHE=/opt/bigspace \
    NUMBA_CACHE_DIR=/tmp/numba \
    OMP_NUM_THREADS=1

COPY pyproject.toml README.md LICENSE /source/
COPY configs /source/configs
COPY bigspace /source/bigspace
# The model is part of the image, so that workers need no network.
RUN pip install --no-cache-dir "/source[s3,web]" \
    && rm -r /source \
    && bigspace model fetch "$MODEL" \
    && chmod -R a+rX /opt/bigspace \
    && useradd --create-home --uid 1000 bigspace

USER 1000
WORKDIR /home/bigspace
CMD ["bigspace", "--help"]
